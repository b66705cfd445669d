"""From text in any script to lines of glyphs. Lengths are in hundredths of a point, as everywhere in a layout."""
