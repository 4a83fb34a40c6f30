"""An `Explanation`, and its text, tables, HTML and JSON.

`assembly` fills a `Record` from the verified answers and their stories (`telling`). `lines` turns
one answer into sentences, in the user's words (`wording`). Every view is made from those two.
"""
