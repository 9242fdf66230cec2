"""Writes every generated page, and deletes the generated pages that the code no longer yields."""

from .pages import FOLDER, generated_pages, pages_on_disk

if __name__ == "__main__":
    pages = generated_pages()
    for name in pages_on_disk().keys() - pages.keys():
        (FOLDER / name).unlink()
    for name, text in pages.items():
        (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
