"""The variant `wide`: rich puzzles with colour and more figures, whose rules name an attribute."""
