"""The exam as Chromium prints it."""

import io
import re

import pytest

from dmlteach._course import exam

pytestmark = [pytest.mark.browser, pytest.mark.timeout(600)]


def test_every_printed_page_has_its_number_and_the_code_but_not_the_seed(page, tmp_path):
    from pypdf import PdfReader

    folder, codes = exam.write_exam(4821907365, tmp_path), set()
    for name, end in [("paper", "End of paper"), ("mark-scheme", "End of mark scheme")]:
        page.goto((folder / f"{name}.html").as_uri())
        # The browser's own footer would give the address, which holds the seed.
        pdf = page.pdf(format="A4", display_header_footer=True)
        sheets = [" ".join(s.extract_text().split()) for s in PdfReader(io.BytesIO(pdf)).pages]
        for number, text in enumerate(sheets, 1):
            assert f"Page {number} of {len(sheets)}" in text and "4821907365" not in text
            codes.add(re.search(r"[Pp]aper ([A-Z]\d\d)", text)[1])
        assert len(sheets) > 1 and end in sheets[-1]
    assert len(codes) == 1
