"""An open project: its tables as a graph, with their stores, its lake and its ledger."""
