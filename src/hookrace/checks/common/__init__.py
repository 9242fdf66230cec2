"""Install steps, timeline queries, patches and message texts that several situations or rules share."""
