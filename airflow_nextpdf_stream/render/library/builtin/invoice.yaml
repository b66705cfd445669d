# An invoice. Copy this file into your templates folder to change it.
#
# Data:     number, date, currency, seller {name, address}, customer {name, address},
#           lines [{description, quantity, price}]
# Optional: taxRate, notes, logo, letterhead, dueDate, serviceDate, serviceEndDate, reference,
#           seller.taxId, seller.email, seller.phone, customer.taxId, a line's own taxRate,
#           bank {iban, bic, name, holder}, language, direction, labels
title: "{{ labels.invoice }} {{ number }}"
author: "{{ seller.name }}"
language: "{{ language | default }}"
direction: "{{ direction | default }}"

page:
  size: A4
  margin: [16mm, 20mm, 22mm, 20mm]
  footer_margin: 11mm
  letterhead: "{{ letterhead | default }}"

styles:
  default: {size: 9.5, color: "#1f2933"}
  title: {size: 24, bold: true, color: "#1d3f6e", line_height: 1.15}
  name: {size: 11, bold: true}
  label: {size: 8.5, color: "#5f6b7a"}
  muted: {color: "#5f6b7a"}

set:
  bill: lines | invoice_totals(currency, taxRate)
  seller_tax_id: labels.tax_id ~ " " ~ seller.taxId if seller.taxId
  imprint: '[seller.name, seller_tax_id, seller.email, seller.phone] | select | join(" · ")'

header:
  - {space: 36mm, if: letterhead}

body:
  # A letterhead has the sender on it already.
  - if: not letterhead
    below: 6mm
    columns:
      - {image: "{{ logo | default }}", width: 60mm, height: 18mm}
      - align: end
        box:
          - {text: "{{ seller.name }}", style: name}
          - {text: "{{ seller.address }}", style: muted}

  - {text: "{{ labels.invoice }}", style: title, below: 5mm}

  - below: 7mm
    columns:
      - box:
          - {text: "{{ labels.bill_to }}", style: label, above: 2, below: 2}
          - {text: "{{ customer.name }}", style: name}
          - text: "{{ customer.address }}"
          - {text: "{{ labels.tax_id }} {{ customer.taxId }}", if: customer.taxId, style: muted, above: 2}
      - width: 80mm
        table:
          padding: [1.5, 0]
          columns: [{width: 32mm, style: muted}, {align: end}]
          rows:
            - cells: ["{{ labels.number }}", {text: "{{ number }}", bold: true}]
            - cells: ["{{ labels.date }}", "{{ date | date }}"]
            - if: serviceDate and not serviceEndDate
              cells: ["{{ labels.service_date }}", "{{ serviceDate | date }}"]
            - if: serviceEndDate
              cells: ["{{ labels.service_period }}", "{{ serviceDate | date }} – {{ serviceEndDate | date }}"]
            - if: dueDate
              cells: ["{{ labels.due_date }}", "{{ dueDate | date }}"]
            - if: reference
              cells: ["{{ labels.reference }}", "{{ reference }}"]

  - size: 9
    table:
      padding: [3.75, 6]
      columns:
        - {}
        - {width: 19mm, align: end}
        - {width: 27mm, align: end}
        - {width: 17mm, align: end, if: bill.mixedRates}
        - {width: 30mm, align: end}
      head:
        - size: 8.5
          bold: true
          color: "#fff"
          background: "#1d3f6e"
          padding: [5.5, 6]
          cells:
            - "{{ labels.description }}"
            - "{{ labels.quantity }}"
            - "{{ labels.price }}"
            - "{{ labels.tax }}"
            - "{{ labels.amount }}"
      rows:
        - for: line in bill.lines
          rule: "0.5 #dde2e8"
          cells:
            - "{{ line.description }}"
            - "{{ line.quantity | number }}"
            - "{{ line.price | money(currency, true) }}"
            - "{{ line.taxRate | percent }}"
            - "{{ line.amount | money(currency) }}"
      totals:
        - align: end
          rows:
            - if: bill.taxes
              padding: [8, 6, 2, 6]
              cells: [{text: "{{ labels.subtotal }}", span: 4, style: muted}, "{{ bill.subtotal | money(currency) }}"]
            - for: tax in bill.taxes
              padding: [2, 6]
              cells:
                - text: >-
                    {{ labels.tax }} {{ tax.rate | percent }}{{
                    " (" ~ tax.base | money(currency) ~ ")" if bill.mixedRates }}
                  span: 4
                  style: muted
                - "{{ tax.amount | money(currency) }}"
            - {cells: [{text: "", span: 5}], size: 4, padding: 0}
            - size: 11
              bold: true
              color: "#1d3f6e"
              background: "#eef2f7"
              padding: 6
              cells: [{text: "{{ labels.total }}", span: 4}, "{{ bill.total | money(currency) }}"]

  - if: bank.iban
    above: 7mm
    keep_together: true
    columns:
      - box:
          - {text: "{{ labels.payment }}", bold: true, below: 2}
          - table:
              padding: [1, 0]
              columns: [{width: 36mm, style: muted}, {}]
              rows:
                - cells: ["{{ labels.holder }}", "{{ bank.holder or seller.name }}"]
                - {cells: ["{{ labels.bank }}", "{{ bank.name }}"], if: bank.name}
                - cells: [IBAN, "{{ bank.iban }}"]
                - {cells: [BIC, "{{ bank.bic }}"], if: bank.bic}
                - cells: ["{{ labels.payment_reference }}", "{{ number }}"]
      # SEPA codes are for euros only.
      - if: currency | trim | upper == "EUR" and bill.total > 0
        width: 28mm
        align: center
        box:
          - qr: "{{ bill.total | sepa_payment(bank.holder or seller.name, bank.iban, bank.bic, number) }}"
            width: 26mm
          - {text: "{{ labels.scan }}", style: label, size: 7.5, above: 7}

  - if: notes
    above: 7mm
    box:
      - {text: "{{ labels.notes }}", bold: true, below: 2, keep_with_next: true}
      - text: "{{ notes }}"

footer:
  - {rule: "0.5 #dde2e8", below: 5, if: not letterhead}
  - style: label
    size: 8
    columns:
      - text: "{{ seller_tax_id if letterhead else imprint }}"
      - text: "{{ number }} · {{ labels.page }} {{ page }} {{ labels.of }} {{ pages }}"
        width: 62mm
        align: end
  - {space: 14mm, if: letterhead}

# The first language is used for any that is not here. The data's `labels` replace these one by one.
labels:
  en:
    invoice: Invoice
    bill_to: Bill to
    number: Invoice number
    date: Invoice date
    service_date: Service date
    service_period: Service period
    due_date: Due date
    reference: Your reference
    tax_id: Tax ID
    description: Description
    quantity: Quantity
    price: Unit price
    amount: Amount
    subtotal: Subtotal
    tax: Tax
    total: Total
    payment: Payment details
    holder: Account holder
    bank: Bank
    payment_reference: Reference
    scan: Scan to pay
    notes: Notes
    page: Page
    of: of
  de:
    invoice: Rechnung
    bill_to: Rechnung an
    number: Rechnungsnummer
    date: Rechnungsdatum
    service_date: Leistungsdatum
    service_period: Leistungszeitraum
    due_date: Fällig am
    reference: Ihre Referenz
    tax_id: USt-IdNr.
    description: Beschreibung
    quantity: Menge
    price: Einzelpreis
    amount: Betrag
    subtotal: Nettobetrag
    tax: USt.
    total: Gesamtbetrag
    payment: Bankverbindung
    holder: Kontoinhaber
    bank: Bank
    payment_reference: Verwendungszweck
    scan: Scannen und zahlen
    notes: Hinweise
    page: Seite
    of: von
  fr:
    invoice: Facture
    bill_to: Facturé à
    number: N° de facture
    date: Date de facture
    service_date: Date de prestation
    service_period: Période
    due_date: Échéance
    reference: Votre référence
    tax_id: N° de TVA
    description: Désignation
    quantity: Quantité
    price: Prix unitaire
    amount: Montant
    subtotal: Total HT
    tax: TVA
    total: Total
    payment: Coordonnées bancaires
    holder: Titulaire
    bank: Banque
    payment_reference: Référence
    scan: Scannez pour payer
    notes: Remarques
    page: Page
    of: sur
  es:
    invoice: Factura
    bill_to: Facturar a
    number: Número de factura
    date: Fecha de factura
    service_date: Fecha del servicio
    service_period: Periodo
    due_date: Vencimiento
    reference: Su referencia
    tax_id: NIF
    description: Descripción
    quantity: Cantidad
    price: Precio unitario
    amount: Importe
    subtotal: Base imponible
    tax: IVA
    total: Total
    payment: Datos de pago
    holder: Titular
    bank: Banco
    payment_reference: Concepto
    scan: Escanee para pagar
    notes: Notas
    page: Página
    of: de
