# A statement of account. `nextpdf-stream copy-template statement` copies this file and its part, for you to change.
#
# Data:     date, currency, issuer {name, address}, customer {name, address},
#           entries [{date, description, amount}]; an amount adds to the balance, or lowers it if negative
# Optional: openingBalance, account, periodStart, periodEnd, dueDate, an entry's reference, notes,
#           closingBalance and an entry's balance (which are held against ours),
#           logo, letterhead, paper, envelopeWindow, append, language, direction, labels
include: _address.yaml

title: "{{ labels.statement }} {{ date | date }}"
author: "{{ from_party.name }}"
language: "{{ language | default }}"
direction: "{{ direction | default }}"

page:
  size: "{{ paper | default }}"
  margin: [16mm, 20mm, 24mm, 20mm]
  footer_margin: 11mm
  letterhead: "{{ letterhead | default }}"

styles:
  default: {size: 9.5}
  title: {size: 20, bold: true, color: "#1d3f6e", line_height: 1.15}
  name: {size: 11, bold: true}
  label: {size: 8.5, color: "#666666"}
  muted: {color: "#666666"}

set:
  ledger: job_data | statement
  from_party: issuer | party(customer)
  to_party: customer | party(issuer)
  right_window: from_party | window_side(envelopeWindow | default, us_paper) == "right"

header:
  - {space: 36mm, if: letterhead}

body:
  # A letterhead has the sender on it already. Either way, what follows starts 47.5 mm from the top.
  - if: not letterhead
    height: "{{ 26 if right_window else 31.5 }}mm"
    below: "{{ '5.5mm' if right_window }}"
    padding: [0, 0, 2.5mm, 0]
    shrink: 0.3
    box:
      - columns:
          - {image: "{{ logo | default }}", alt: "{{ from_party.name }}", width: 60mm, height: 18mm}
          - align: end
            box:
              - {text: "{{ from_party | party_names }}", style: name}
              - {text: "{{ from_party.postal }}", style: muted}

  - gap: 0
    below: 3mm
    columns:
      - {include: _address.yaml, if: mirrored == right_window}
      - width: "{{ '68mm' if right_window else beside_window }}"
        box:
          - {text: "{{ labels.statement }}", heading: 1, style: title, below: 3mm}
          - size: 9
            table:
              padding: [1.25, 0]
              columns: [{width: 30mm, style: muted}, {align: end}]
              rows:
                - if: account is given
                  cells: ["{{ labels.account }}", {text: "{{ account }}", bold: true}]
                - cells: ["{{ labels.date }}", "{{ date | required | date }}"]
                - if: periodStart or periodEnd
                  cells:
                    - "{{ labels.period }}"
                    - '{{ periodStart | date }} –{{ "\n" if us_paper else " " }}{{ periodEnd | default(date) | date }}'
                - if: dueDate
                  cells: ["{{ labels.due_date }}", "{{ dueDate | date }}"]
                - for: label, text in to_party | party_numbers(labels)
                  cells: ["{{ labels.yours | replace('LABEL', label) }}", "{{ text }}"]
      - {include: _address.yaml, if: mirrored != right_window}

  - below: 8mm
    table:
      columns: [{}, {}, {}, {bold: true, color: "#1d3f6e"}]
      rows:
        - background: "#eef2f7"
          rows:
            - style: label
              padding: [8, 10, 0, 10]
              cells: ["{{ labels.opening }}", "{{ labels.added }}", "{{ labels.deducted }}", "{{ labels.closing }}"]
            - size: 13
              padding: [1, 10, 8, 10]
              cells:
                - "{{ ledger.opening | money(currency) }}"
                - "{{ ledger.added | money(currency) }}"
                - "{{ ledger.deducted | money(currency) }}"
                - "{{ ledger.closing | money(currency) }}"

  - table:
      padding: [4.5, 6]
      columns:
        - {width: 28mm}
        - {}
        - {width: 26mm, style: muted, if: 'ledger.entries | selectattr("reference", "given")'}
        - {width: 28mm, align: end}
        - {width: 30mm, align: end}
      head:
        - size: 8.5
          bold: true
          color: "#fff"
          background: "#1d3f6e"
          padding: [5.5, 6]
          cells:
            - "{{ labels.date }}"
            - "{{ labels.description }}"
            - "{{ labels.reference }}"
            - "{{ labels.amount }}"
            - "{{ labels.balance }}"
      rows:
        - for: entry in ledger.entries
          rule: "0.5 #dde2e8"
          cells:
            - "{{ entry.date | required | date }}"
            - "{{ entry.description | required }}"
            - "{{ entry.reference | default }}"
            - "{{ entry.amount | money(currency) }}"
            - "{{ entry.balance | money(currency) }}"
        - if: not ledger.entries
          cells: [{text: "{{ labels.no_entries }}", span: 5, style: muted}]
      totals:
        - bold: true
          color: "#1d3f6e"
          background: "#eef2f7"
          padding: 6
          cells: [{text: "{{ labels.closing }}", span: 4, align: end}, "{{ ledger.closing | money(currency) }}"]

  - if: notes is given
    above: 8mm
    text: "{{ notes }}"

  - pdf: "{{ append | default }}"

footer:
  - {rule: "0.5 #dde2e8", below: 5, if: not letterhead}
  - style: label
    size: 8
    columns:
      - text: "{{ from_party | imprint(labels, letterhead is given) }}"
      - {text: "{{ labels.page }} {{ page }} {{ labels.of }} {{ pages }}", width: 40mm, align: end}
  - {space: 14mm, if: letterhead}

# The first language is used for any that is not here. The data's `labels` replace these one by one.
labels:
  en:
    statement: Statement
    account: Account
    date: Date
    period: Period
    due_date: Due date
    opening: Opening balance
    added: Added
    deducted: Deducted
    closing: Closing balance
    description: Description
    reference: Reference
    amount: Amount
    balance: Balance
    no_entries: No activity in this period.
    page: Page
    of: of
  de:
    statement: Kontoauszug
    account: Konto
    date: Datum
    period: Zeitraum
    due_date: Fällig am
    opening: Anfangssaldo
    added: Zugänge
    deducted: Abgänge
    closing: Endsaldo
    description: Beschreibung
    reference: Referenz
    amount: Betrag
    balance: Saldo
    no_entries: Keine Buchungen in diesem Zeitraum.
    page: Seite
    of: von
  fr:
    statement: Relevé de compte
    account: Compte
    date: Date
    period: Période
    due_date: Échéance
    opening: Solde initial
    added: Entrées
    deducted: Sorties
    closing: Solde final
    description: Libellé
    reference: Référence
    amount: Montant
    balance: Solde
    no_entries: Aucune opération sur cette période.
    page: Page
    of: sur
  es:
    statement: Extracto de cuenta
    account: Cuenta
    date: Fecha
    period: Periodo
    due_date: Vencimiento
    opening: Saldo inicial
    added: Entradas
    deducted: Salidas
    closing: Saldo final
    description: Concepto
    reference: Referencia
    amount: Importe
    balance: Saldo
    no_entries: Sin movimientos en este periodo.
    page: Página
    of: de
  it:
    statement: Estratto conto
    account: Conto
    date: Data
    period: Periodo
    due_date: Scadenza
    opening: Saldo iniziale
    added: Entrate
    deducted: Uscite
    closing: Saldo finale
    description: Descrizione
    reference: Riferimento
    amount: Importo
    balance: Saldo
    no_entries: Nessun movimento nel periodo.
    page: Pagina
    of: di
  nl:
    statement: Rekeningoverzicht
    account: Rekening
    date: Datum
    period: Periode
    due_date: Vervaldatum
    opening: Beginsaldo
    added: Bij
    deducted: Af
    closing: Eindsaldo
    description: Omschrijving
    reference: Kenmerk
    amount: Bedrag
    balance: Saldo
    no_entries: Geen mutaties in deze periode.
    page: Pagina
    of: van
  pl:
    statement: Wyciąg z konta
    account: Konto
    date: Data
    period: Okres
    due_date: Termin płatności
    opening: Saldo początkowe
    added: Zwiększenia
    deducted: Zmniejszenia
    closing: Saldo końcowe
    description: Opis
    reference: Numer
    amount: Kwota
    balance: Saldo
    no_entries: Brak operacji w tym okresie.
    page: Strona
    of: z
  pt:
    statement: Extrato de conta
    account: Conta
    date: Data
    period: Período
    due_date: Vencimento
    opening: Saldo inicial
    added: Entradas
    deducted: Saídas
    closing: Saldo final
    description: Descrição
    reference: Referência
    amount: Valor
    balance: Saldo
    no_entries: Sem movimentos neste período.
    page: Página
    of: de
