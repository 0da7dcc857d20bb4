"""From pictures to evidence: detecting, following and looking at fruit."""
