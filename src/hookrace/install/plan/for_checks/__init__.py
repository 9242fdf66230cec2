"""OLD: the advice of four rules, on its way into their own files in checks/."""
