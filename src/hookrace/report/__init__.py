"""Turns a `Result` into what users read: the terminal's output, Markdown, HTML, JUnit and SARIF.

`overview` and `wording` decide what is said. Each format has a module of its own, which only lays that out.
`store` writes all the formats into the output folder.
"""
