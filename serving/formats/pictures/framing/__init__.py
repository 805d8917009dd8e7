"""Recovers the exact framing of RAVEN's and PGM's panels from where their shapes stand.

Their solvers need a panel within about 2 pixels of where it was drawn, and nothing in a padded or
hand-cropped picture shows where that was. But both families draw only at a few places and sizes.
So we look for the zoom, and for each panel's shift, that puts every mark on such a place. Panels
of any other kind fit none, and are left as they were cut.

Places are `(x, y)` in the pixels of a 160 pixel panel, counted from its middle.
"""
