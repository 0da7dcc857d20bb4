# Sizes and tolerances are the regulation's. Which grade makes which class is only a start:
# the standard's classes also rest on juice, sugar and faults that one camera cannot see.
name: eu-mandarins
standard: EU 2023/2429
kind: mandarin
sizes:
  "1-XXX": [78, 1000]
  "1-XX": [67, 78]
  "1": [63, 74]
  "2": [58, 69]
  "3": [54, 64]
  "4": [50, 60]
  "5": [46, 56]
  "6": [43, 52]
  "7": [41, 48]
  "8": [39, 46]
  "9": [37, 44]
  "10": [35, 42]
rules:
  - {grade: bad, outlet: reject}
  # For clementines the least size is 35 mm.
  - {below_mm: 45, outlet: undersize}
  - {grade: good, class: I, outlet: class-I}
  - {grade: medium, class: II, outlet: class-II}
tolerances:
  Extra: {below_class: 0.05, decayed: 0, wrong_size: 0.1}
  I: {below_class: 0.1, decayed: 0.01, wrong_size: 0.1}
  II: {below_class: 0.1, decayed: 0.02, wrong_size: 0.1}
