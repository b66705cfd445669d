// The peer's signed e-invoice. Python has worked out every text.
#let invoice = json(bytes(sys.inputs.invoice))
#set document(title: "Invoice " + invoice.number)
#set text(font: "Noto Sans", size: 9pt)
#set page(margin: 15mm, footer: context counter(page).display("1/1", both: true))
#image("logo.jpg", width: 50mm, alt: "Logo")
= Invoice #invoice.number
#invoice.parties.join("\n")
#table(
  columns: (1fr, 14mm, 28mm, 32mm),
  align: (x, _) => if x == 0 { left } else { right },
  stroke: none,
  table.header[*Item*][*Qty*][*Price*][*Amount*],
  ..invoice.cells,
)
#pdf.attach("factur-x.xml", bytes(sys.inputs.xml), relationship: "alternative", mime-type: "text/xml", description: "Invoice")
