"""The papers' tables and the studies, as data."""
