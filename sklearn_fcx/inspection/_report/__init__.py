"""The report: its figures are computed here, apart from the page that shows them.

`totals` covers all rows, and `people` those who are listed. Jinja puts both into `page.html`.
"""
