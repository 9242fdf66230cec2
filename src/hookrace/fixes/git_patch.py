"""Old names, until their users have moved."""

from hookrace.fixes.text.git_patch import changed_file_names

files_in = changed_file_names
