"""The types that all data takes: classes, rows, the label graph and rules."""
