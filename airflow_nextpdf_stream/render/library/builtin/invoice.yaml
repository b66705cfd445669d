# An invoice. `nextpdf-stream copy-template invoice` copies this file and its parts, for you to change.
#
# Data:     number, date, currency, seller {name, address}, customer {name, address},
#           lines [{description, quantity, price}]
# Optional: all the terms of an invoice that the manual lists;
#           logo, letterhead, paper, envelopeWindow, append, language, direction, labels
#
# Print from `bill` and `texts`, and not from the data. The page then agrees with an e-invoice's XML.
include: [_address.yaml, _invoice-labels.yaml]

title: "{{ heading }} {{ bill.number }}"
author: "{{ from_party.name }}"
language: "{{ language | default }}"
direction: "{{ direction | default }}"
bookmarks: false

page:
  size: "{{ paper | default }}"
  margin: [16mm, 20mm, 22mm, 20mm]
  footer_margin: 11mm
  letterhead: "{{ letterhead | default }}"

styles:
  default: {size: 9.5}
  title: {size: 20, bold: true, color: "#1d3f6e", line_height: 1.15}
  name: {size: 11, bold: true}
  label: {size: 8.5, color: "#666666"}
  muted: {color: "#666666"}

set:
  bill: job_data | invoice
  texts: bill | invoice_texts(labels)
  currency: bill.currency
  heading: texts.heading
  from_party: texts.sender
  to_party: texts.addressee
  right_window: from_party | window_side(envelopeWindow | default, us_paper) == "right"
  details: texts.lineDetails
  marks: texts.taxMarks
  with_units: bill.lineFields and "unit" in bill.lineFields
  with_per: bill.lineFields and "per" in bill.lineFields
  with_discounts: bill.lineFields and "discount" in bill.lineFields
  with_charges: bill.lineFields and "charge" in bill.lineFields
  adjusted: bill.discounts or bill.charges
  settled: bill.prepaid or bill.rounding
  tax_ids: from_party | imprint(labels, true) if letterhead else ""
  imprint: from_party | imprint(labels)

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
          - {text: "{{ heading }}", heading: 1, style: title, below: 3mm, if: not us_paper}
          - {text: "{{ heading }}", heading: 1, style: title, below: 3mm, if: us_paper, size: 16}
          - size: 9
            table:
              padding: [1.25, 0]
              columns: [{width: 30mm, style: muted}, {align: end}]
              rows:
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
        - for: line in ([] if details else bill.lines)
          rule: "0.5 #dde2e8"
          cells: &line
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
            - "{{ line.taxRate | percent }}{{ marks[line.taxCategory] | default if marks }}"
            - "{{ line.amount | money(currency) }}"
        # The same cells, if some line has small print below it.
        - for: line, small_print in details
          rows:
            - {cells: *line, if: not small_print, rule: "0.5 #dde2e8"}
            - {cells: *line, if: small_print, padding: [3.75, 6, 1, 6], keep_with_next: true}
            - if: small_print
              rule: "0.5 #dde2e8"
              padding: [0, 6, 3.75, 6]
              cells: [{text: "{{ small_print }}", span: 6, style: label, size: 8}, ""]
      totals:
        - align: end
          padding: [2, 6]
          rows:
            - if: adjusted or (bill.taxes and not bill.pricesIncludeTax)
              padding: [8, 6, 2, 6]
              cells:
                - {text: "{{ labels.lines_total if adjusted else labels.subtotal }}", span: 6, style: muted}
                - "{{ bill.subtotal | money(currency) }}"
            - if: adjusted
              rows:
                - for: kind, sign, changes in [(labels.discount, -1, bill.discounts), (labels.charge, 1, bill.charges)]
                  rows:
                    - for: change in changes
                      cells:
                        - text: >-
                            {{ change.reason | default(kind) }}{{ " " ~ change.rate | percent if change.rate }}{{
                            " × " ~ change.base | money(currency) if change.rate and change.base and change.base != bill.subtotal
                            and (bill.imported or not bill.mixedRates) }}{{
                            " (" ~ labels.tax ~ " " ~ change.taxRate | percent ~ marks[change.taxCategory] | default ~ ")" if bill.mixedRates }}
                          span: 6
                          style: muted
                        - "{{ (sign * change.amount) | money(currency) }}"
                - if: bill.taxes and not bill.pricesIncludeTax
                  cells: [{text: "{{ labels.net }}", span: 6, style: muted}, "{{ bill.net | money(currency) }}"]
            - for: tax in ([] if bill.pricesIncludeTax else bill.taxes)
              cells:
                - text: >-
                    {{ labels.tax }} {{ tax.rate | percent }}{{ marks[tax.category] | default if marks }}{{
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
            - for: tax in (bill.taxes if bill.pricesIncludeTax else [])
              cells:
                - text: "{{ labels.included_tax }} {{ tax.rate | percent }} ({{ labels.net }} {{ tax.base | money(currency) }})"
                  span: 6
                  style: muted
                - "{{ tax.amount | money(currency) }}"
            - if: settled
              rows:
                - for: text, amount in texts.paid
                  cells: [{text: "{{ text }}", span: 6, style: muted}, "{{ amount | money(currency) }}"]
                - if: bill.rounding
                  cells: [{text: "{{ labels.rounding }}", span: 6, style: muted}, "{{ bill.rounding | money(currency) }}"]
                - size: 11
                  bold: true
                  color: "#1d3f6e"
                  padding: [4, 6]
                  cells: [{text: "{{ labels.amount_due }}", span: 6}, "{{ bill.amountDue | money(currency) }}"]
            - for: text, amount in texts.taxNotes
              style: label
              cells: [{text: "{{ text }}", span: 6}, "{{ amount }}"]

  - {text: "{{ texts.terms }}", if: texts.terms, above: 5mm}

  - if: texts.payment
    above: 6mm
    keep_together: true
    columns:
      - box:
          - {text: "{{ labels.payment }}", heading: 2, bold: true, below: 2}
          - table:
              padding: [1, 0]
              columns: [{width: 40mm, style: muted}, {}]
              rows:
                - for: label, text in texts.payment
                  cells: ["{{ label }}", "{{ text }}"]
      - if: texts.paymentCode
        width: 28mm
        align: center
        box:
          - {qr: "{{ texts.paymentCode }}", alt: "{{ labels.scan }}", width: 26mm}
          - {text: "{{ labels.scan }}", style: label, size: 7.5, above: 7}

  - if: texts.notes
    above: 6mm
    box:
      - {text: "{{ labels.notes }}", heading: 2, bold: true, keep_with_next: true}
      - {for: note in texts.notes, text: "{{ note }}", above: 2}

  - {pdf: "{{ append }}", if: append}

footer:
  - {rule: "0.5 #dde2e8", below: 5, if: not letterhead}
  - style: label
    size: 8
    columns:
      - text: "{{ tax_ids if letterhead else imprint }}"
      - text: "{{ bill.number }} · {{ labels.page }} {{ page }} {{ labels.of }} {{ pages }}"
        width: 52mm
        align: end
  - {space: 14mm, if: letterhead}
