"""The names of what a run writes into its output folder."""

RESULT_FILE = "result.json"
REPORTS = ("report.html", "junit.xml", "summary.md", "findings.sarif")
DIFF = "fixes.diff"
KUSTOMIZE_PATCH = "fixes.patch.yaml"
WRITTEN_FILES_LIST = ".hookrace-files"  # lists the fix files and variants/ files that hookrace wrote, and so may delete
OUTPUT_NAMES = (RESULT_FILE, *REPORTS, DIFF, KUSTOMIZE_PATCH, WRITTEN_FILES_LIST, "variants")
