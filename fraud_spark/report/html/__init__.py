"""Self-contained HTML pages, made from plain values. Importing this imports Altair."""
