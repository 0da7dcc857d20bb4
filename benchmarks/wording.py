"""Has a real language model word 200 varied reports, and audits each text that comes out.

Usage: python benchmarks/wording.py MODEL.gguf
"""

import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from edge.language.writer import Writer
from edge.settings.config import WriterConfig
from tests.varied_reports import is_faithful, varied_statements

REPORTS = 200

if __name__ == "__main__":
    model, outcomes, started_s = Path(sys.argv[1]), Counter(), time.monotonic()
    with closing(Writer(WriterConfig(model=model, deadline_s=600), model.parent)) as writer:
        for statements in map(varied_statements, range(REPORTS)):
            wording = writer.word(statements)
            outcomes[wording.why_template or "worded by the model"] += 1
            outcomes["WRONG"] += not is_faithful(wording.text, statements)
            if "--show" in sys.argv and not wording.why_template:
                print(wording.text, flush=True)
    print(dict(outcomes), f"in {(time.monotonic() - started_s) / REPORTS:.1f} s each")
    sys.exit(outcomes["WRONG"] > 0)
