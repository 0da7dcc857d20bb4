# Sizes and tolerances are the regulation's. Which grade makes which class is only a start:
# the standard's classes also rest on juice, sugar and faults that one camera cannot see.
name: eu-oranges
standard: EU 2023/2429
kind: orange
sizes:
  "0": [92, 110]
  "1": [87, 100]
  "2": [84, 96]
  "3": [81, 92]
  "4": [77, 88]
  "5": [73, 84]
  "6": [70, 80]
  "7": [67, 76]
  "8": [64, 73]
  "9": [62, 70]
  "10": [60, 68]
  "11": [58, 66]
  "12": [56, 63]
  "13": [53, 60]
rules:
  - {grade: bad, outlet: reject}
  - {below_mm: 53, outlet: undersize}
  - {grade: good, class: I, outlet: class-I}
  - {grade: medium, class: II, outlet: class-II}
tolerances:
  Extra: {below_class: 0.05, decayed: 0, wrong_size: 0.1}
  I: {below_class: 0.1, decayed: 0.01, wrong_size: 0.1}
  II: {below_class: 0.1, decayed: 0.02, wrong_size: 0.1}
