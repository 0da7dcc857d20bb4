# Limits, colour groups and tolerances are the regulation's. A camera cannot tell scab or a bruise,
# which have limits of their own, from other marks, and it sees only a part of each apple.
name: eu-apples
standard: EU 2023/2429
kind: apple
rules:
  - {grade: bad, outlet: reject}
  # At 10.5 Brix or more, the least size is 50 mm.
  - {below_mm: 60, outlet: undersize}
  # Class I needs a share of red in colour groups A, B and C, so declare the lot's variety.
  - lot_variety: [Cosmic-Crisp, Red-Delicious]
    red_share: {max: 0.499}
    <<: &second {blemish_mm2: {max: 250}, longest_blemish_mm: {max: 40}, class: II, outlet: class-II}
  - lot_variety: [Ambrosia, Braeburn, Envy, Fuji, Idared, Jazz, Kanzi, McIntosh, Royal-Gala]
    red_share: {max: 0.333}
    <<: *second
  - lot_variety: [Cox, Cripps-Pink, Elstar, Gala, Honeycrisp, Jonagold, Pink-Lady]
    red_share: {max: 0.099}
    <<: *second
  - {grade: good, blemish_mm2: {max: 100}, longest_blemish_mm: {max: 20}, class: I, outlet: class-I}
  - *second
  - {outlet: reject}
tolerances:
  Extra: {below_class: 0.05, decayed: 0, wrong_size: 0.1}
  I: {below_class: 0.1, decayed: 0.01, wrong_size: 0.1}
  II: {below_class: 0.1, decayed: 0.02, wrong_size: 0.1}
