"""What a saved model holds, as plain values, and its migration from earlier formats."""
