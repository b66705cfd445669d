# A utility's bill. It takes its sums and its footer from the invoice, which may be your own copy.
#
# Data:     that of the invoice
# Optional: account, usage [{label, value, previous}], usageUnit, and all that is optional in the invoice
include: [_address.yaml, _invoice-labels.yaml, invoice.yaml]

styles:
  title: {size: 18, color: "#0b5d66"}
  section: {size: 12, bold: true, color: "#0b5d66"}

set:
  texts: bill | invoice_texts(labels, utility=true)
  heading: labels.bill if bill.kind == "invoice" else (bill | invoice_texts(labels)).heading
  from_party: texts.sender
  to_party: texts.addressee
  details: texts.lineDetails
  marks: texts.taxMarks
  owed: bill.amountDue > 0 and bill.type == "invoice"
  debited: bill.paymentKind == "directDebit"
  with_slip: owed and bill.banks and bill.paymentKind == "transfer" and bill.kind != "selfBilled"
  compared: usage and usage | selectattr("previous", "given")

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
          - {text: "{{ heading }}", heading: 1, style: title, below: 2mm, if: not us_paper}
          - {text: "{{ heading }}", heading: 1, style: title, below: 2mm, if: us_paper, size: 16}
          - background: "#0b5d66"
            color: "#fff"
            padding: [7, 12]
            below: 5
            box:
              - text: "{{ labels.to_pay if owed or not bill.amountDue else labels.in_favour }}"
              - {text: "{{ bill.amountDue | abs | money(currency) }}", size: 22, bold: true, line_height: 1.2}
              - {text: "{{ labels.direct_debit }}", if: owed and debited}
              - {text: "{{ labels.pay_by }} {{ bill.dueDate | date('long') }}", if: owed and bill.dueDate and not debited}
          - size: 9
            table:
              padding: [1.25, 0]
              columns: [{width: 30mm, style: muted}, {align: end}]
              rows:
                - if: account is given and account != bill.customerNumber
                  cells: ["{{ labels.account }}", "{{ account }}"]
                - cells: ["{{ texts.numberLabel }}", {text: "{{ bill.number }}", bold: true}]
                - cells: ["{{ texts.dateLabel }}", "{{ bill.date | date }}"]
                - for: label, text in texts.facts
                  cells: ["{{ label }}", '{{ text | replace(" – ", " –\n") if us_paper else text }}']
      - {include: _address.yaml, if: mirrored != right_window}

  - if: texts.particulars
    size: 8.5
    below: 5mm
    table:
      padding: [1, 0]
      columns: [{width: 40mm, style: muted}, {}]
      rows:
        - for: label, text in texts.particulars
          cells: ["{{ label }}", "{{ text }}"]

  - if: usage
    below: 6mm
    keep_together: true
    box:
      - text: "{{ labels.usage }}{{ ' (' ~ usageUnit ~ ')' if usageUnit is given }}"
        heading: 2
        style: section
        below: 4
      - chart: bar
        values: '[usage | map(attribute="value", default=none)] + ([usage | map(attribute="previous", default=none)] if compared else [])'
        labels: usage | map(attribute="label")
        names: "[labels.now, labels.before] if compared else none"
        colors: ["#0b5d66", "#a9cfd3"]
        height: 38mm
        style: label
        size: 7.5

  - {text: "{{ labels.details }}", heading: 2, style: section, below: 2, keep_with_next: true}
  - size: 9
    table:
      padding: [3, 4]
      columns:
        - {}
        - {width: 28mm, align: end}
        - {width: 26mm, align: end}
        - {width: 17mm, align: end, if: bill.mixedRates}
        - {width: 26mm, align: end}
      head:
        - style: label
          rule: "1 #0b5d66"
          cells:
            - "{{ labels.description }}"
            - "{{ labels.quantity }}"
            - "{{ labels.price }}"
            - "{{ labels.tax }}"
            - "{{ labels.amount }}"
      rows:
        - for: line in ([] if details else bill.lines)
          carry: line.amount
          rule: "0.5 #dde2e8"
          cells: &line
            - "{{ line.description }}"
            - "{{ line.quantity | number }} {{ line.unit | default }}"
            - "{{ line.price | money(currency, true) }}{{ ' / ' ~ line.per | number if with_per and line.per }}"
            - "{{ line.taxRate | percent }}{{ marks[line.taxCategory] | default if marks }}"
            - "{{ line.amount | money(currency) }}"
        # The same cells, if some line has small print below it.
        - for: line, small_print in details
          rows:
            - {cells: *line, if: not small_print, rule: "0.5 #dde2e8", carry: line.amount}
            - {cells: *line, if: small_print, padding: [3, 4, 1, 4], keep_with_next: true, carry: line.amount}
            - if: small_print
              rule: "0.5 #dde2e8"
              padding: [0, 4, 3, 4]
              cells: [{text: "{{ small_print }}", span: 4, style: label, size: 8}, ""]
      carried:
        - {cells: [{text: "{{ labels.carried }}", span: 4, align: end}, "{{ carried | money(currency) }}"], style: muted}
      totals:
        - align: end
          padding: [2, 4]
          rows:
            - if: adjusted or (bill.taxes and not bill.pricesIncludeTax)
              cells: [{text: "{{ labels.lines_total }}", span: 4, style: muted}, "{{ bill.subtotal | money(currency) }}"]
            - for: kind, sign, changes in [(labels.discount, -1, bill.discounts), (labels.charge, 1, bill.charges)]
              rows:
                - for: change in changes
                  cells:
                    - text: >-
                        {{ change.reason | default(kind) }}{{ " " ~ change.rate | percent if change.rate }}{{
                        " × " ~ change.base | money(currency) if change.rate and change.base and change.base != bill.subtotal
                        and (bill.imported or not bill.mixedRates) }}{{
                        " (" ~ labels.tax ~ " " ~ change.taxRate | percent ~ marks[change.taxCategory] | default ~ ")" if bill.mixedRates }}
                      span: 4
                      style: muted
                    - "{{ (sign * change.amount) | money(currency) }}"
            - for: tax in bill.taxes
              cells:
                - text: >-
                    {{ labels.included_tax if bill.pricesIncludeTax else labels.tax }} {{ tax.rate | percent }}{{ marks[tax.category] | default }}
                    ({{ labels.net }} {{ tax.base | money(currency) }})
                  span: 4
                  style: muted
                - "{{ tax.amount | money(currency) }}"
            - for: label, amount in [(labels.total, bill.total)] + texts.paid + [(labels.rounding, bill.rounding)]
              if: settled and amount
              cells: [{text: "{{ label }}", span: 4, style: muted}, "{{ amount | money(currency) }}"]
            - size: 10.5
              bold: true
              background: "#e6f1f2"
              padding: [5, 4]
              cells:
                - {text: "{{ labels.amount_due if settled else labels.total }}", span: 4}
                - "{{ bill.amountDue | money(currency) }}"
            - for: text, amount in texts.taxNotes
              style: label
              cells: [{text: "{{ text }}", span: 4}, "{{ amount }}"]

  - {text: "{{ texts.terms + texts.notes }}", above: 4mm}

  # With nothing to transfer there is no slip. A direct debit, a card or a payee is still named.
  - if: texts.payment and not with_slip and (owed or bill.paymentKind != "transfer" or bill.imported)
    above: 5mm
    keep_together: true
    box:
      - {text: "{{ labels.payment }}", heading: 2, style: section, below: 2}
      - table:
          padding: [1, 0]
          columns: [{width: 40mm, style: muted}, {}]
          rows:
            - for: label, text in texts.payment
              cells: ["{{ label }}", "{{ text }}"]

  - if: with_slip
    pin: bottom
    bleed: true
    background: "#f2f7f8"
    box:
      - rule: "0.75 #0b5d66"
      - padding: [6mm, 20mm, 9mm, 20mm]
        box:
          - {text: "{{ labels.slip }}", heading: 2, style: section, below: 4}
          - columns:
              - size: 9
                table:
                  padding: [1, 0]
                  columns: [{width: 33mm, style: label}, {}]
                  rows:
                    - for: label, text in texts.payment + [(labels.payer, bill.customer.name)]
                      cells: ["{{ label }}", "{{ text }}"]
              - width: 36mm
                box:
                  - {text: "{{ labels.to_pay }}", style: label}
                  - {text: "{{ bill.amountDue | money(currency) }}", size: 16, bold: true}
              - if: texts.paymentCode
                width: 30mm
                padding: 2.5mm
                background: "#fff"
                box:
                  - {qr: "{{ texts.paymentCode }}", alt: "{{ labels.scan }}", width: 25mm}

  - pdf: "{{ append | default }}"

labels:
  en:
    bill: Your bill
    account: Account
    to_pay: To pay
    pay_by: Please pay by
    usage: Your usage
    now: This period
    before: A year earlier
    details: Charges in detail
    carried: Carried over
    slip: Payment slip
    payee: Pay to
    payer: Paid by
    in_favour: In your favour
  de:
    bill: Ihre Abrechnung
    account: Kundennummer
    to_pay: Zu zahlen
    pay_by: Zahlbar bis
    usage: Ihr Verbrauch
    now: Aktuell
    before: Vorjahr
    details: Die Posten im Einzelnen
    carried: Übertrag
    slip: Zahlteil
    payee: Empfänger
    payer: Zahler
    in_favour: Ihr Guthaben
  fr:
    bill: Votre facture
    account: N° client
    to_pay: À payer
    pay_by: À régler avant le
    usage: Votre consommation
    now: Cette période
    before: Un an plus tôt
    details: Détail de la facture
    carried: Report
    slip: Coupon de paiement
    payee: Bénéficiaire
    payer: Payeur
    in_favour: En votre faveur
  es:
    bill: Su factura
    account: N.º de cliente
    to_pay: A pagar
    pay_by: Pague antes del
    usage: Su consumo
    now: Este periodo
    before: Un año antes
    details: Detalle de la factura
    carried: Suma y sigue
    slip: Talón de pago
    payee: Beneficiario
    payer: Pagador
    in_favour: A su favor
  it:
    bill: La sua bolletta
    account: Codice cliente
    to_pay: Da pagare
    pay_by: Da pagare entro il
    usage: I suoi consumi
    now: Questo periodo
    before: Un anno prima
    details: Dettaglio degli importi
    carried: Riporto
    slip: Tagliando di pagamento
    payee: Beneficiario
    payer: Pagatore
    in_favour: A suo credito
  nl:
    bill: Uw rekening
    account: Klantnummer
    to_pay: Te betalen
    pay_by: Betalen vóór
    usage: Uw verbruik
    now: Deze periode
    before: Een jaar eerder
    details: Specificatie
    carried: Transport
    slip: Betaalstrook
    payee: Begunstigde
    payer: Betaler
    in_favour: Uw tegoed
  pl:
    bill: Twój rachunek
    account: Numer klienta
    to_pay: Do zapłaty
    pay_by: Zapłać do
    usage: Twoje zużycie
    now: Ten okres
    before: Rok wcześniej
    details: Szczegóły rozliczenia
    carried: Z przeniesienia
    slip: Blankiet wpłaty
    payee: Odbiorca
    payer: Płatnik
    in_favour: Nadpłata
  pt:
    bill: A sua fatura
    account: N.º de cliente
    to_pay: A pagar
    pay_by: Pagar até
    usage: O seu consumo
    now: Este período
    before: Um ano antes
    details: Detalhe da fatura
    carried: Transporte
    slip: Talão de pagamento
    payee: Beneficiário
    payer: Pagador
    in_favour: A seu favor
