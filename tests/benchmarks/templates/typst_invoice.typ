#let data = json(bytes(sys.inputs.data))

// Typst has no locale data. Each entry: group mark, decimal mark, whether the symbol leads, and the date's format.
#let (group, point, symbol-leads, day-format) = (
  en-US: (",", ".", true, "[month repr:short] [day padding:none], [year]"),
  en-GB: (",", ".", true, "[day padding:none] [month repr:short] [year]"),
  fr-FR: ("\u{202f}", ",", false, "[day]/[month]/[year]"),
  pl-PL: ("\u{a0}", ",", false, "[day].[month].[year]"),
  uk-UA: ("\u{a0}", ",", false, "[day].[month].[year]"),
).at(sys.inputs.locale, default: (".", ",", false, "[day].[month].[year]"))
#let sign = (USD: "$", GBP: "£", EUR: "€", PLN: "zł", VND: "₫", UAH: "₴").at(data.currency)
#let digits = if data.currency == "VND" { 0 } else { 2 }

#let exact(value) = decimal(str(value))
#let money(amount) = {
  let units = str(int(calc.abs(amount) * calc.pow(10, digits)))
  units = "0" * calc.max(0, digits + 1 - units.len()) + units
  let end = units.len() - digits
  let figure = if digits > 0 { point + units.slice(end) } else { "" }
  while end > 3 {
    figure = group + units.slice(end - 3, end) + figure
    end -= 3
  }
  figure = units.slice(0, end) + figure
  if amount < 0 { "-" }
  if symbol-leads { sign + figure } else { figure + "\u{a0}" + sign }
}
#let party(who) = [*#who.name* \ #who.address.join("\n")]

#let amounts = data.lines.map(line => calc.round(exact(line.quantity) * exact(line.price), digits: digits))
#let net = amounts.sum()
#let rate = exact(data.at("taxRate", default: 0))
#let tax = calc.round(net * rate, digits: digits)
#let (year, month, day) = data.date.slice(0, 10).split("-").map(int)

#set document(title: "Invoice " + data.number)
#set text(font: "Noto Sans", size: 9pt)
#set page(margin: 50pt, footer: context align(right, [Page #counter(page).display("1 of 1", both: true)]))

#grid(
  columns: (290pt, 1fr),
  row-gutter: 30pt,
  if "logo" in data { image(data.logo, width: 120pt) },
  [
    #text(20pt)[*Invoice*] \
    No. #data.number \
    #datetime(year: year, month: month, day: day).display(day-format)
  ],
  party(data.customer),
  party(data.seller),
)
#v(20pt)
#table(
  columns: (1fr, 55pt, 90pt, 90pt),
  align: (left, right, right, right),
  inset: (x: 4pt, y: 6pt),
  stroke: (x: none, y: 0.5pt + luma(80%)),
  fill: (_, row) => if row == 0 { luma(92%) },
  table.header[*Description*][*Quantity*][*Price*][*Amount*],
  ..data.lines.zip(amounts).map(((line, amount)) => (
    line.description,
    str(line.quantity).replace(".", point),
    money(exact(line.price)),
    money(amount),
  )).flatten(),
)
#block(breakable: false, grid(
  columns: (1fr, 90pt),
  align: right,
  inset: 4pt,
  [Subtotal], money(net),
  [Tax #int(rate * 100)%], money(tax),
  [*Total*], strong(money(net + tax)),
))
#data.at("notes", default: none)
