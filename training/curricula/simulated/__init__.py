"""Students made of a few formulas, on which teachers practise and are tested."""
