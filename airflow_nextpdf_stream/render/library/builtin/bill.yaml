# A utility's bill. It takes its labels, its sums and its footer from the invoice.
#
# Data:     that of the invoice
# Optional: account, usage [{label, value, previous}], usageUnit, and all that is optional in the invoice
include: invoice.yaml

styles:
  title: {size: 22, color: "#0b5d66"}
  section: {size: 12, bold: true, color: "#0b5d66"}

set:
  heading: labels.credit_note if bill.type == "creditNote" else labels.bill
  owed: bill.amountDue > 0 and bill.type == "invoice"
  compared: usage and usage | selectattr("previous", "given")

body:
  - if: not letterhead
    below: 8mm
    columns:
      - {image: "{{ logo | default }}", alt: "{{ seller.name }}", width: 60mm, height: 16mm}
      - align: end
        box:
          - {text: "{{ seller.name }}", style: name}
          - {text: "{{ bill.seller.postal }}", style: muted}

  - below: 7mm
    gap: 10mm
    columns:
      - box:
          - {text: "{{ heading }}", heading: 1, style: title, below: 4mm}
          - {text: "{{ customer.name }}", style: name}
          - text: "{{ bill.customer.postal }}"
          - {text: "{{ labels.tax_id }} {{ customer.taxId }}", if: bill.customer.taxId is given, style: muted}
      - width: 76mm
        box:
          - background: "#0b5d66"
            color: "#fff"
            padding: [9, 12]
            below: 5
            box:
              - text: "{{ labels.to_pay if owed or not bill.amountDue else labels.in_favour }}"
              - {text: "{{ bill.amountDue | abs | money(currency) }}", size: 24, bold: true, line_height: 1.2}
              - {text: "{{ labels.pay_by }} {{ bill.dueDate | date('long') }}", if: owed and bill.dueDate}
          - size: 9
            table:
              padding: [1.5, 0]
              columns: [{width: 30mm, style: muted}, {align: end}]
              rows:
                - {cells: ["{{ labels.account }}", "{{ account }}"], if: account is given}
                - cells: ["{{ labels.number }}", "{{ number }}"]
                - cells: ["{{ labels.date }}", "{{ bill.date | date }}"]
                - if: bill.serviceDate
                  cells:
                    - "{{ labels.service_period if bill.serviceEndDate else labels.service_date }}"
                    - "{{ bill.serviceDate | date }}{{ ' – ' ~ bill.serviceEndDate | date if bill.serviceEndDate }}"
                - for: >-
                    label, text in [(labels.preceding, bill.precedingInvoice), (labels.reference, bill.reference),
                    (labels.buyer_reference, bill.buyerReference), (labels.order_reference, bill.orderReference)]
                  if: text is given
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
        - {width: 15mm, align: end, if: bill.mixedRates}
        - {width: 26mm, align: end}
      head:
        - style: label
          rule: "1 #0b5d66"
          cells: ["{{ labels.description }}", "{{ labels.quantity }}", "{{ labels.price }}", "{{ labels.tax }}", "{{ labels.amount }}"]
      rows:
        - for: line in bill.lines
          carry: line.amount
          rule: "0.5 #dde2e8"
          cells:
            - >-
              {{ [line.description,
              labels.discount ~ " " ~ (-line.discount) | money(currency) if with_discounts and line.discount,
              labels.charge ~ " " ~ line.charge | money(currency) if with_charges and line.charge] }}
            - "{{ line.quantity | number }} {{ line.unit | default }}"
            - "{{ line.price | money(currency, true) }}{{ ' / ' ~ line.per | number if with_per and line.per }}"
            - "{{ line.taxRate | percent }}"
            - "{{ line.amount | money(currency) }}"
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
                    - {text: "{{ change.reason | default(kind) }}", span: 4, style: muted}
                    - "{{ (sign * change.amount) | money(currency) }}"
            - for: tax in bill.taxes
              cells:
                - text: >-
                    {{ labels.included_tax if bill.pricesIncludeTax else labels.tax }} {{ tax.rate | percent }}
                    ({{ labels.net }} {{ tax.base | money(currency) }})
                  span: 4
                  style: muted
                - "{{ tax.amount | money(currency) }}"
            - for: label, amount in [(labels.total, bill.total), (labels.prepaid, -bill.prepaid), (labels.rounding, bill.rounding)]
              if: settled and amount
              cells: [{text: "{{ label }}", span: 4, style: muted}, "{{ amount | money(currency) }}"]
            - size: 10.5
              bold: true
              background: "#e6f1f2"
              padding: [5, 4]
              cells:
                - {text: "{{ labels.amount_due if settled else labels.total }}", span: 4}
                - "{{ bill.amountDue | money(currency) }}"

  - above: 4mm
    box:
      - for: category in bill.exemptions
        if: category in ["AE", "K", "G"] or (category != "Z" and bill.taxExemptionReason is not given)
        text: "{{ labels['category_' ~ category] }}"
      - text: "{{ [bill.taxExemptionReason, bill.paymentTerms, bill.notes] }}"

  - if: owed and bank.iban
    pin: bottom
    bleed: true
    background: "#f2f7f8"
    box:
      - rule: "0.75 #0b5d66"
      - padding: [6mm, 20mm, 9mm, 20mm]
        box:
          - {text: "{{ labels.slip }}", heading: 2, style: section, below: 4}
          - columns:
              - width: 62mm
                box:
                  - {text: "{{ labels.payee }}", style: label}
                  - text: "{{ [bank.holder or seller.name, bank.iban, bank.bic | default] }}"
                  - {text: "{{ labels.payer }}", style: label, above: 4}
                  - text: "{{ customer.name }}"
              - box:
                  - {text: "{{ labels.payment_reference }}", style: label}
                  - text: "{{ number }}"
                  - {text: "{{ labels.to_pay }}", style: label, above: 4}
                  - {text: "{{ bill.amountDue | money(currency) }}", size: 16, bold: true}
              - if: bill.currency == "EUR"
                width: 30mm
                padding: 2.5mm
                background: "#fff"
                box:
                  - qr: "{{ bill.amountDue | sepa_payment(bank.holder or seller.name, bank.iban, bank.bic, number) }}"
                    alt: "{{ labels.scan }}"
                    width: 25mm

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
