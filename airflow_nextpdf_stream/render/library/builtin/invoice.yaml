# An invoice. Copy this file into your templates folder to change it.
#
# Data:     number, date, currency, seller {name, address}, customer {name, address},
#           lines [{description, quantity, price}]
# Optional: taxRate, taxCategory, taxExemptionReason, pricesIncludeTax, discounts and charges [{reason, amount}],
#           prepaid, rounding, type, precedingInvoice, dueDate, serviceDate, serviceEndDate, reference,
#           buyerReference, orderReference, paymentTerms, notes, bank {iban, bic, name, holder};
#           a party's postcode, city, region, country, taxId, registrationId, contact, email, phone;
#           a line's unit, per, discount, charge, taxRate, taxCategory;
#           logo, letterhead, paper, append, language, direction, labels
title: "{{ heading }} {{ number }}"
author: "{{ seller.name }}"
language: "{{ language | default }}"
direction: "{{ direction | default }}"

page:
  size: "{{ paper | default }}"
  margin: [16mm, 20mm, 22mm, 20mm]
  footer_margin: 11mm
  letterhead: "{{ letterhead | default }}"

styles:
  default: {size: 9.5}
  title: {size: 24, bold: true, color: "#1d3f6e", line_height: 1.15}
  name: {size: 11, bold: true}
  label: {size: 8.5, color: "#666666"}
  muted: {color: "#666666"}

set:
  bill: job_data | invoice
  heading: labels.credit_note if bill.type == "creditNote" else labels.invoice
  with_units: '"unit" in bill.lineFields'
  with_per: '"per" in bill.lineFields'
  with_discounts: '"discount" in bill.lineFields'
  with_charges: '"charge" in bill.lineFields'
  adjusted: bill.discounts or bill.charges
  settled: bill.prepaid or bill.rounding
  tax_ids: >-
    [labels.tax_id ~ " " ~ bill.seller.taxId if bill.seller.taxId is given, bill.seller.registrationId]
    | select("given") | join(" · ")
  imprint: >-
    [bill.seller.name, tax_ids, bill.seller.contact, bill.seller.email, bill.seller.phone] | select("given") | join(" · ")

header:
  - {space: 36mm, if: letterhead}

body:
  # A letterhead has the sender on it already.
  - if: not letterhead
    below: 6mm
    columns:
      - {image: "{{ logo | default }}", alt: "{{ seller.name }}", width: 60mm, height: 18mm}
      - align: end
        box:
          - {text: "{{ seller.name }}", style: name}
          - {text: "{{ bill.seller.postal }}", style: muted}

  - {text: "{{ heading }}", heading: 1, style: title, below: 5mm}

  - below: 7mm
    columns:
      - box:
          - {text: "{{ labels.bill_to }}", style: label, above: 2, below: 2}
          - {text: "{{ customer.name }}", style: name}
          - text: "{{ bill.customer.contact }}"
          - text: "{{ bill.customer.postal }}"
          - {text: "{{ labels.tax_id }} {{ customer.taxId }}", if: bill.customer.taxId is given, style: muted, above: 2}
          - {text: "{{ bill.customer.registrationId }}", style: muted}
      - width: 80mm
        table:
          padding: [1.5, 0]
          columns: [{width: 32mm, style: muted}, {align: end}]
          rows:
            - cells:
                - "{{ labels.credit_number if bill.type == 'creditNote' else labels.number }}"
                - {text: "{{ number }}", bold: true}
            - cells: ["{{ labels.credit_date if bill.type == 'creditNote' else labels.date }}", "{{ bill.date | date }}"]
            - if: bill.serviceDate and not bill.serviceEndDate
              cells: ["{{ labels.service_date }}", "{{ serviceDate | date }}"]
            - if: bill.serviceEndDate
              cells: ["{{ labels.service_period }}", "{{ serviceDate | required | date }} – {{ serviceEndDate | date }}"]
            - if: bill.dueDate
              cells: ["{{ labels.due_date }}", "{{ dueDate | date }}"]
            - if: bill.precedingInvoice is given
              cells: ["{{ labels.preceding }}", "{{ precedingInvoice }}"]
            - if: bill.reference is given
              cells: ["{{ labels.reference }}", "{{ reference }}"]
            - if: bill.buyerReference is given
              cells: ["{{ labels.buyer_reference }}", "{{ buyerReference }}"]
            - if: bill.orderReference is given
              cells: ["{{ labels.order_reference }}", "{{ orderReference }}"]

  - size: 9
    table:
      padding: [3.75, 6]
      columns:
        - {}
        - {width: 19mm, align: end}
        - {width: 17mm, if: with_units}
        - {width: 27mm, align: end}
        - {width: 24mm, align: end, if: with_discounts or with_charges}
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
            - "{{ labels.unit }}"
            - "{{ labels.price }}"
            - "{{ [labels.discount if with_discounts, labels.charge if with_charges] }}"
            - "{{ labels.tax }}"
            - "{{ labels.amount }}"
      rows:
        - for: line in bill.lines
          rule: "0.5 #dde2e8"
          cells:
            - "{{ line.description }}"
            - "{{ line.quantity | number }}"
            - "{{ line.unit | default }}"
            - >-
              {{ [line.price | money(currency, true), labels.per ~ " " ~ line.per | number] if with_per and line.per
              else line.price | money(currency, true) }}
            - >-
              {{ [
              ((-line.discountRate) | percent if line.discountRate else (-line.discount) | money(currency)) if line.discount,
              (line.chargeRate | percent if line.chargeRate else line.charge | money(currency)) if line.charge
              ] }}
            - "{{ line.taxRate | percent }}"
            - "{{ line.amount | money(currency) }}"
      totals:
        - align: end
          padding: [2, 6]
          rows:
            - if: adjusted or (bill.taxes and not bill.pricesIncludeTax)
              padding: [8, 6, 2, 6]
              cells:
                - {text: "{{ labels.lines_total if adjusted else labels.subtotal }}", span: 6, style: muted}
                - "{{ bill.subtotal | money(currency) }}"
            - for: kind, sign, changes in [(labels.discount, -1, bill.discounts), (labels.charge, 1, bill.charges)]
              if: changes
              rows:
                - for: change in changes
                  cells:
                    - text: >-
                        {{ change.reason | default(kind) }}{{ " " ~ change.rate | percent if change.rate }}{{
                        " (" ~ labels.tax ~ " " ~ change.taxRate | percent ~ ")" if bill.mixedRates }}
                      span: 6
                      style: muted
                    - "{{ (sign * change.amount) | money(currency) }}"
            - if: adjusted and bill.taxes and not bill.pricesIncludeTax
              cells: [{text: "{{ labels.net }}", span: 6, style: muted}, "{{ bill.net | money(currency) }}"]
            - for: tax in bill.taxes
              if: not bill.pricesIncludeTax
              cells:
                - text: >-
                    {{ labels.tax }} {{ tax.rate | percent }}{{
                    " (" ~ tax.base | money(currency) ~ ")" if bill.mixedRates }}
                  span: 6
                  style: muted
                - "{{ tax.amount | money(currency) }}"
            - {cells: [{text: "", span: 7}], size: 4, padding: 0}
            - size: 11
              bold: true
              color: "#1d3f6e"
              background: "#eef2f7"
              padding: 6
              cells: [{text: "{{ labels.total }}", span: 6}, "{{ bill.total | money(currency) }}"]
            - for: tax in bill.taxes
              if: bill.pricesIncludeTax
              cells:
                - text: "{{ labels.included_tax }} {{ tax.rate | percent }} ({{ labels.net }} {{ tax.base | money(currency) }})"
                  span: 6
                  style: muted
                - "{{ tax.amount | money(currency) }}"
            - if: bill.prepaid
              cells: [{text: "{{ labels.prepaid }}", span: 6, style: muted}, "{{ (-bill.prepaid) | money(currency) }}"]
            - if: bill.rounding
              cells: [{text: "{{ labels.rounding }}", span: 6, style: muted}, "{{ bill.rounding | money(currency) }}"]
            - if: settled
              size: 11
              bold: true
              color: "#1d3f6e"
              padding: [4, 6]
              cells: [{text: "{{ labels.amount_due }}", span: 6}, "{{ bill.amountDue | money(currency) }}"]

  # What the law wants said of an invoice without tax.
  - if: bill.exemptions or bill.taxExemptionReason is given or bill.paymentTerms is given
    above: 5mm
    box:
      - for: category in bill.exemptions
        if: category in ["AE", "K", "G"] or (category != "Z" and bill.taxExemptionReason is not given)
        text: "{{ labels['category_' ~ category] }}"
      - text: "{{ bill.taxExemptionReason }}"
      - text: "{{ bill.paymentTerms }}"

  - if: bank.iban
    above: 7mm
    keep_together: true
    columns:
      - box:
          - {text: "{{ labels.payment }}", heading: 2, bold: true, below: 2}
          - table:
              padding: [1, 0]
              columns: [{width: 36mm, style: muted}, {}]
              rows:
                - cells: ["{{ labels.holder }}", "{{ bank.holder or seller.name }}"]
                - {cells: ["{{ labels.bank }}", "{{ bank.name }}"], if: bank.name}
                - cells: [IBAN, "{{ bank.iban }}"]
                - {cells: [BIC, "{{ bank.bic }}"], if: bank.bic}
                - cells: ["{{ labels.payment_reference }}", "{{ number }}"]
      # SEPA codes are for euros only, and ask for what is due.
      - if: bill.currency == "EUR" and bill.amountDue > 0 and bill.type == "invoice"
        width: 28mm
        align: center
        box:
          - qr: "{{ bill.amountDue | sepa_payment(bank.holder or seller.name, bank.iban, bank.bic, number) }}"
            alt: "{{ labels.scan }}"
            width: 26mm
          - {text: "{{ labels.scan }}", style: label, size: 7.5, above: 7}

  - if: bill.notes is given
    above: 7mm
    box:
      - {text: "{{ labels.notes }}", heading: 2, bold: true, below: 2, keep_with_next: true}
      - text: "{{ notes }}"

  - pdf: "{{ append | default }}"

footer:
  - {rule: "0.5 #dde2e8", below: 5, if: not letterhead}
  - style: label
    size: 8
    columns:
      - text: "{{ tax_ids if letterhead else imprint }}"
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
    credit_note: Credit note
    credit_number: Credit note number
    credit_date: Date
    preceding: Refers to invoice
    buyer_reference: Buyer reference
    order_reference: Order
    unit: Unit
    per: per
    discount: Discount
    charge: Charge
    lines_total: Subtotal
    net: Net
    included_tax: Includes tax
    prepaid: Already paid
    rounding: Rounding
    amount_due: Amount due
    category_AE: "Reverse charge: the customer accounts for the tax."
    category_K: Exempt intra-Community supply.
    category_G: Exempt export outside the EU.
    category_E: Exempt from tax.
    category_O: Not subject to tax.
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
    credit_note: Rechnungskorrektur
    credit_number: Belegnummer
    credit_date: Belegdatum
    preceding: Zu Rechnung
    buyer_reference: Käuferreferenz
    order_reference: Bestellung
    unit: Einheit
    per: je
    discount: Nachlass
    charge: Zuschlag
    lines_total: Zwischensumme
    net: Nettobetrag
    included_tax: Enthaltene USt.
    prepaid: Bereits gezahlt
    rounding: Rundung
    amount_due: Zahlbetrag
    category_AE: Steuerschuldnerschaft des Leistungsempfängers.
    category_K: Steuerfreie innergemeinschaftliche Lieferung.
    category_G: Steuerfreie Ausfuhrlieferung.
    category_E: Von der Umsatzsteuer befreit.
    category_O: Nicht steuerbarer Umsatz.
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
    credit_note: Avoir
    credit_number: N° d’avoir
    credit_date: Date
    preceding: Facture d’origine
    buyer_reference: Réf. acheteur
    order_reference: Commande
    unit: Unité
    per: pour
    discount: Remise
    charge: Frais
    lines_total: Sous-total
    net: Total HT
    included_tax: Dont TVA
    prepaid: Déjà réglé
    rounding: Arrondi
    amount_due: Net à payer
    category_AE: "Autoliquidation : TVA due par le preneur."
    category_K: Livraison intracommunautaire exonérée de TVA.
    category_G: Exportation exonérée de TVA.
    category_E: Exonéré de TVA.
    category_O: Hors du champ de la TVA.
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
    credit_note: Factura rectificativa
    credit_number: Número
    credit_date: Fecha
    preceding: Factura rectificada
    buyer_reference: Ref. del comprador
    order_reference: Pedido
    unit: Unidad
    per: por
    discount: Descuento
    charge: Cargo
    lines_total: Subtotal
    net: Base imponible
    included_tax: IVA incluido
    prepaid: Ya pagado
    rounding: Redondeo
    amount_due: Importe a pagar
    category_AE: Inversión del sujeto pasivo.
    category_K: Entrega intracomunitaria exenta.
    category_G: Exportación exenta.
    category_E: Operación exenta de IVA.
    category_O: Operación no sujeta a IVA.
  it:
    invoice: Fattura
    bill_to: Destinatario
    number: Numero fattura
    date: Data fattura
    service_date: Data prestazione
    service_period: Periodo
    due_date: Scadenza
    reference: Vostro riferimento
    tax_id: P. IVA
    description: Descrizione
    quantity: Quantità
    price: Prezzo unit.
    amount: Importo
    subtotal: Imponibile
    tax: IVA
    total: Totale
    payment: Dati per il pagamento
    holder: Intestatario
    bank: Banca
    payment_reference: Causale
    scan: Inquadra e paga
    notes: Note
    page: Pagina
    of: di
    credit_note: Nota di credito
    credit_number: Numero
    credit_date: Data
    preceding: Fattura originale
    buyer_reference: Rif. acquirente
    order_reference: Ordine
    unit: Unità
    per: per
    discount: Sconto
    charge: Addebito
    lines_total: Subtotale
    net: Imponibile
    included_tax: Di cui IVA
    prepaid: Già pagato
    rounding: Arrotondamento
    amount_due: Netto a pagare
    category_AE: Inversione contabile.
    category_K: Cessione intracomunitaria non imponibile.
    category_G: Esportazione non imponibile.
    category_E: Operazione esente da IVA.
    category_O: Operazione non soggetta a IVA.
  nl:
    invoice: Factuur
    bill_to: Factuur aan
    number: Factuurnummer
    date: Factuurdatum
    service_date: Leverdatum
    service_period: Periode
    due_date: Vervaldatum
    reference: Uw referentie
    tax_id: Btw-nr.
    description: Omschrijving
    quantity: Aantal
    price: Prijs
    amount: Bedrag
    subtotal: Totaal excl. btw
    tax: Btw
    total: Totaal
    payment: Betaalgegevens
    holder: Rekeninghouder
    bank: Bank
    payment_reference: Kenmerk
    scan: Scan en betaal
    notes: Opmerkingen
    page: Pagina
    of: van
    credit_note: Creditnota
    credit_number: Creditnotanummer
    credit_date: Datum
    preceding: Betreft factuur
    buyer_reference: Referentie koper
    order_reference: Order
    unit: Eenheid
    per: per
    discount: Korting
    charge: Toeslag
    lines_total: Subtotaal
    net: Totaal excl. btw
    included_tax: Waarvan btw
    prepaid: Reeds betaald
    rounding: Afronding
    amount_due: Te betalen
    category_AE: Btw verlegd.
    category_K: Intracommunautaire levering.
    category_G: Uitvoer buiten de EU.
    category_E: Vrijgesteld van btw.
    category_O: Niet aan btw onderworpen.
  pl:
    invoice: Faktura
    bill_to: Nabywca
    number: Numer faktury
    date: Data wystawienia
    service_date: Data sprzedaży
    service_period: Okres
    due_date: Termin płatności
    reference: Państwa znak
    tax_id: NIP
    description: Opis
    quantity: Ilość
    price: Cena jedn.
    amount: Wartość
    subtotal: Razem netto
    tax: VAT
    total: Razem
    payment: Dane do przelewu
    holder: Odbiorca
    bank: Bank
    payment_reference: Tytuł przelewu
    scan: Zeskanuj i zapłać
    notes: Uwagi
    page: Strona
    of: z
    credit_note: Faktura korygująca
    credit_number: Numer
    credit_date: Data wystawienia
    preceding: Dotyczy faktury
    buyer_reference: Ref. nabywcy
    order_reference: Zamówienie
    unit: J.m.
    per: za
    discount: Rabat
    charge: Opłata
    lines_total: Suma pozycji
    net: Netto
    included_tax: W tym VAT
    prepaid: Zapłacono
    rounding: Zaokrąglenie
    amount_due: Do zapłaty
    category_AE: Odwrotne obciążenie.
    category_K: Wewnątrzwspólnotowa dostawa towarów.
    category_G: Eksport towarów.
    category_E: Zwolnione z VAT.
    category_O: Nie podlega opodatkowaniu VAT.
  pt:
    invoice: Fatura
    bill_to: Faturar a
    number: Número da fatura
    date: Data da fatura
    service_date: Data do serviço
    service_period: Período
    due_date: Vencimento
    reference: Sua referência
    tax_id: NIF
    description: Descrição
    quantity: Qtd.
    price: Preço unitário
    amount: Valor
    subtotal: Base tributável
    tax: IVA
    total: Total
    payment: Dados de pagamento
    holder: Titular
    bank: Banco
    payment_reference: Referência
    scan: Leia para pagar
    notes: Observações
    page: Página
    of: de
    credit_note: Nota de crédito
    credit_number: Número
    credit_date: Data
    preceding: Fatura de origem
    buyer_reference: Ref. do comprador
    order_reference: Encomenda
    unit: Unidade
    per: por
    discount: Desconto
    charge: Encargo
    lines_total: Subtotal
    net: Base tributável
    included_tax: IVA incluído
    prepaid: Já pago
    rounding: Arredondamento
    amount_due: Total a pagar
    category_AE: IVA – autoliquidação.
    category_K: Transmissão intracomunitária isenta.
    category_G: Exportação isenta.
    category_E: Isento de IVA.
    category_O: Não sujeito a IVA.
