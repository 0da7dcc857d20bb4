# Sizes and tolerances are the regulation's. It sets no figures for skin defects, so the shares
# here, and which grade makes which class, are only a start.
name: eu-tomatoes
standard: EU 2023/2429
kind: tomato
# A size at the border of two codes has the smaller, as the regulation has it.
sizes:
  "0": [0, 20]
  "1": [20, 25]
  "2": [25, 30]
  "3": [30, 35]
  "4": [35, 40]
  "5": [40, 47]
  "6": [47, 57]
  "7": [57, 67]
  "8": [67, 82]
  "9": [82, 102]
  "10": [102, 1000]
rules:
  - {grade: bad, outlet: reject}
  - {grade: good, blemish_share: {max: 0.02}, class: I, outlet: class-I}
  - {blemish_share: {max: 0.06}, class: II, outlet: class-II}
  - {outlet: reject}
tolerances:
  Extra: {below_class: 0.05, decayed: 0, wrong_size: 0.1}
  I: {below_class: 0.1, decayed: 0.01, wrong_size: 0.1}
  II: {below_class: 0.1, decayed: 0.02, wrong_size: 0.1}
