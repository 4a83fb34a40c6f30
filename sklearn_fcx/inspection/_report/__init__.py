"""The report: its figures are computed here, apart from the page that shows them."""
