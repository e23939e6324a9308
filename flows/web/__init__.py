"""The console: live pages, forms and the HTTP interface. Each route calls the job that its command calls."""
