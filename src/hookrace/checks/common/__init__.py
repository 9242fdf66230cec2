"""Steps, questions about a timeline, patches and wording that several situations or rules share."""
