"""Plain functions that change a model which has already learnt. Files and streams share them."""
