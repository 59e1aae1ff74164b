"""What people read: terminal tables, HTML pages, the alert queue and the starter config."""
