# A certificate. Copy this file into your templates folder to change it.
# Its fields are flat, so that a spreadsheet's columns can fill them.
#
# Data:     name
# Optional: course, date, heading, description, issuer, signer, signerTitle, signature (an image), number,
#           url (printed as a QR code), logo, letterhead (in place of the frame), paper, append, language, labels
title: "{{ heading | default(labels.certificate) }}: {{ name }}"
author: "{{ issuer | default }}"
language: "{{ language | default }}"

page:
  size: "{{ paper | default }}"
  orientation: landscape
  margin: [20mm, 32mm]
  letterhead: "{{ letterhead | default }}"

styles:
  default: {size: 13, align: center}
  muted: {color: "#666666"}
  caption: {size: 9.5, color: "#666666"}

set:
  sheet: '[279.4, 215.9] if paper | default | lower == "letter" else [297, 210]'
  signed: signer is given or signerTitle is given or signature is given

body:
  - if: not letterhead
    box:
      - {box: [], at: [9mm, 9mm], width: "{{ sheet[0] - 18 }}mm", height: "{{ sheet[1] - 18 }}mm", border: "5 #1d3f6e"}
      - box: []
        at: [12.5mm, 12.5mm]
        width: "{{ sheet[0] - 25 }}mm"
        height: "{{ sheet[1] - 25 }}mm"
        border: "1 #b8924a"

  # Each box has a fixed height. Long text shrinks to fit it, and the certificate stays on one page.
  - height: 24mm
    valign: middle
    box:
      - {image: "{{ logo | default }}", alt: "{{ issuer | default }}", width: 70mm, height: 16mm, below: 3}
      - {text: "{{ issuer | default }}", size: 12, bold: true, color: "#8a6a2b"}
  - height: 28mm
    valign: middle
    shrink: 0.3
    box:
      - {text: "{{ heading | default(labels.certificate) }}", heading: 1, size: 44, bold: true, color: "#1d3f6e", line_height: 1.2}
  - {box: [{text: "{{ labels.presented_to }}", style: muted}], height: 10mm, valign: bottom}
  - height: 22mm
    valign: middle
    shrink: 0.3
    box:
      - {text: "{{ name | required }}", size: 34}
  - columns: [{space: 0}, {rule: "1 #b8924a", width: 130mm}, {space: 0}]
  - height: 47mm
    padding: [6mm, 15mm, 0, 15mm]
    box:
      - if: course is given
        box:
          - {text: "{{ labels.for_completing }}", style: muted, below: 3}
          - {text: "{{ course }}", size: 20, bold: true, color: "#1d3f6e", below: 5}
      - {text: "{{ description | default }}", style: muted, size: 11.5}

  - height: 38mm
    valign: bottom
    box:
      - gap: 20mm
        valign: bottom
        columns:
          - if: date
            box:
              - {text: "{{ date | date('long') }}", size: 12}
              - {rule: "0.6 #9aa5b1", above: 3, below: 3}
              - {text: "{{ labels.date }}", style: caption}
          - {space: 0, if: not date and signed}
          - box:
              - {qr: "{{ url | default }}", width: 22mm, below: 7}
              - {text: "{{ labels.number }} {{ number }}", if: number is given, style: caption}
          - if: signed
            box:
              - {image: "{{ signature | default }}", alt: "{{ labels.signature }}", width: 55mm, height: 15mm}
              - {text: "{{ signer | default }}", size: 12}
              - {rule: "0.6 #9aa5b1", above: 3, below: 3}
              - {text: "{{ signerTitle | default(labels.signature) }}", style: caption}
          - {space: 0, if: date and not signed}

  - pdf: "{{ append | default }}"

# The first language is used for any that is not here. The data's `labels` replace these one by one.
labels:
  en:
    certificate: Certificate
    presented_to: This is presented to
    for_completing: for successfully completing
    date: Date
    signature: Signature
    number: No.
  de:
    certificate: Zertifikat
    presented_to: Verliehen an
    for_completing: für den erfolgreichen Abschluss von
    date: Datum
    signature: Unterschrift
    number: Nr.
  fr:
    certificate: Certificat
    presented_to: Décerné à
    for_completing: pour avoir suivi avec succès
    date: Date
    signature: Signature
    number: N°
  es:
    certificate: Certificado
    presented_to: Se otorga a
    for_completing: por haber completado con éxito
    date: Fecha
    signature: Firma
    number: N.º
  it:
    certificate: Attestato
    presented_to: Conferito a
    for_completing: per aver completato con successo
    date: Data
    signature: Firma
    number: N.
  nl:
    certificate: Certificaat
    presented_to: Uitgereikt aan
    for_completing: voor het met succes afronden van
    date: Datum
    signature: Handtekening
    number: Nr.
  pl:
    certificate: Certyfikat
    presented_to: Otrzymuje
    for_completing: za pomyślne ukończenie
    date: Data
    signature: Podpis
    number: Nr
  pt:
    certificate: Certificado
    presented_to: Atribuído a
    for_completing: por ter concluído com êxito
    date: Data
    signature: Assinatura
    number: N.º
