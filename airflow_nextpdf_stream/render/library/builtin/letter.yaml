# A letter for a window envelope. Copy this file into your templates folder to change it.
#
# Data:     date, sender {name, address}, recipient {name, address}, body (a text, or a list of paragraphs)
# Optional: subject, reference, greeting, closing, signer, signerTitle, signature (an image),
#           sender.email, sender.phone, logo, letterhead, paper, append, language, direction, labels
title: "{{ subject | default(recipient.name) }}"
author: "{{ sender.name | required }}"
language: "{{ language | default }}"
direction: "{{ direction | default }}"

page:
  size: "{{ paper | default }}"
  margin: [20mm, 20mm, 24mm, 25mm]
  footer_margin: 11mm
  letterhead: "{{ letterhead | default }}"

styles:
  default: {size: 10.5, line_height: 1.45}
  muted: {size: 9.5, color: "#666666", line_height: 1.35}

header:
  - {space: 35mm, if: letterhead}

body:
  # A letterhead has the sender on it already.
  - if: not letterhead
    at: [25mm, 16mm]
    width: "{{ 170.9 if paper | default | lower == 'letter' else 165 }}mm"
    height: 28mm
    box:
      - columns:
          - {image: "{{ logo | default }}", alt: "{{ sender.name }}", width: 60mm, height: 18mm}
          - align: end
            box:
              - {text: "{{ sender.name }}", size: 11, bold: true, color: "#1d3f6e"}
              - {text: "{{ sender.address }}", style: muted}

  # The address field of DIN 5008, form B. Its content shrinks to stay inside the envelope's window.
  - if: not letterhead
    at: [25mm, 55mm]
    width: 80mm
    height: 6mm
    valign: bottom
    shrink: 0.3
    box:
      - {text: "{{ sender.name }} · {{ sender.address | join(' · ') }}", style: muted, size: 7}
  - at: [25mm, 62.7mm]
    width: 80mm
    height: 27.3mm
    line_height: 1.3
    box:
      - text: "{{ recipient.name | required }}"
      - text: "{{ recipient.address }}"

  - {space: 76mm, if: not letterhead}
  - {space: 47mm, if: letterhead}
  - below: 8mm
    columns:
      - text: "{{ labels.reference ~ ' ' ~ reference if reference is given }}"
      - {text: "{{ date | required | date('long') }}", width: 60mm, align: end}

  - {text: "{{ subject }}", heading: 1, if: subject is given, size: 12, bold: true, color: "#1d3f6e", below: 6mm}
  - text: "{{ greeting | default(labels.greeting | replace('NAME', recipient.name)) }}"
    below: 8
  - for: paragraph in body | required
    text: "{{ paragraph }}"
    below: 8

  - above: 6
    keep_together: true
    box:
      - text: "{{ closing | default(labels.closing) }}"
      - {image: "{{ signature }}", alt: "{{ signer | default(sender.name) }}", if: signature, width: 55mm, height: 16mm, above: 4, below: 2}
      - {space: 10mm, if: not signature}
      - {text: "{{ signer | default(sender.name) }}", bold: true}
      - {text: "{{ signerTitle | default }}", style: muted}

  - pdf: "{{ append | default }}"

footer:
  - style: muted
    size: 8
    columns:
      - text: "{{ [sender.email, sender.phone] | select('given') | join(' · ') if not letterhead }}"
      - {text: "{{ labels.page }} {{ page }} {{ labels.of }} {{ pages }}", if: pages > 1, width: 40mm, align: end}
  - {space: 14mm, if: letterhead}

# The first language is used for any that is not here. The data's `labels` replace these one by one.
labels:
  en: {greeting: "Dear NAME,", closing: "Yours sincerely,", reference: "Reference:", page: Page, of: of}
  de: {greeting: "Guten Tag NAME,", closing: Mit freundlichen Grüßen, reference: "Unser Zeichen:", page: Seite, of: von}
  fr: {greeting: "Bonjour NAME,", closing: "Cordialement,", reference: "Référence :", page: Page, of: sur}
  es: {greeting: "Buenos días, NAME:", closing: "Atentamente,", reference: "Referencia:", page: Página, of: de}
  it: {greeting: "Gentile NAME,", closing: "Cordiali saluti,", reference: "Riferimento:", page: Pagina, of: di}
  nl: {greeting: "Beste NAME,", closing: "Met vriendelijke groet,", reference: "Ons kenmerk:", page: Pagina, of: van}
  pl: {greeting: "Szanowni Państwo,", closing: Z poważaniem, reference: "Nasz znak:", page: Strona, of: z}
  pt: {greeting: "Caro(a) NAME,", closing: "Com os melhores cumprimentos,", reference: "Referência:", page: Página, of: de}
