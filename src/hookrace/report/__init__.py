"""Turns a `Result` into what users read: the terminal's output, Markdown, HTML, JUnit and SARIF.

`check_report` has the report of a check. For other runs, `overview` and `wording` decide what is said, and each
format has a module of its own, which only lays that out.
`store` writes all the formats into the output folder.
"""
