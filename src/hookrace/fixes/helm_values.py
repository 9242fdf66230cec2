"""Old names, until their users have moved."""

NAMESPACE_LISTS = r"namespace.*(selector|exclu|ignor)|(exclu|ignor|exempt).*namespace"
