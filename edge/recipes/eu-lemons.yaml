# Sizes and tolerances are the regulation's. Which grade makes which class is only a start:
# the standard's classes also rest on juice, sugar and faults that one camera cannot see.
name: eu-lemons
standard: EU 2023/2429
kind: lemon
sizes:
  "0": [79, 90]
  "1": [72, 83]
  "2": [68, 78]
  "3": [63, 72]
  "4": [58, 67]
  "5": [53, 62]
  "6": [48, 57]
  "7": [45, 52]
rules:
  - {grade: bad, outlet: reject}
  - {below_mm: 45, outlet: undersize}
  - {grade: good, class: I, outlet: class-I}
  - {grade: medium, class: II, outlet: class-II}
tolerances:
  Extra: {below_class: 0.05, decayed: 0, wrong_size: 0.1}
  I: {below_class: 0.1, decayed: 0.01, wrong_size: 0.1}
  II: {below_class: 0.1, decayed: 0.02, wrong_size: 0.1}
