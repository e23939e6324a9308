"""Starting a programme, and looking after its store."""
