# The lettering of a watermark. It is cut out of this page and scaled, so the width only says where a long text wraps.
page:
  size: [1200, 1200]
  margin: 50
body:
  - {text: "{{ watermark }}", size: 50, bold: true, align: center, color: "#808080"}
