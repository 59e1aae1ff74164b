"""The features that training tries by itself, and keeps where validation rows confirm them."""
