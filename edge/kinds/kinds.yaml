# The kinds of fruit that a lot can be declared as, whatever the bundle.
#   varieties: the trade's names for it, which declare the kind too.
#   also: other words for the kind itself.
kinds:
  apple:
    varieties: [Ambrosia, Boskoop, Braeburn, Bramley, Cosmic-Crisp, Cox, Cripps-Pink, Elstar, Envy, Fuji,
      Gala, Golden-Delicious, Granny-Smith, Honeycrisp, Idared, Jazz, Jonagold, Kanzi, McIntosh, Pink-Lady,
      Red-Delicious, Royal-Gala]
  apricot: {}
  avocado: {varieties: [Fuerte, Hass]}
  banana: {varieties: [Cavendish, Plantain]}
  blackberry: {}
  blueberry: {}
  cherimoya: {also: [custard apple]}
  cherry: {}
  coconut: {}
  cucumber: {}
  date: {varieties: [Medjool]}
  dragon fruit: {also: [pitaya, pitahaya]}
  durian: {}
  eggplant: {also: [aubergine]}
  fig: {}
  grape: {}
  grapefruit: {varieties: [Red-Grapefruit, Star-Ruby]}
  guava: {}
  jackfruit: {}
  kiwi: {also: [kiwifruit], varieties: [Hayward, SunGold]}
  kumquat: {}
  lemon: {varieties: [Eureka, Fino, Lisbon, Meyer, Primofiori, Verna]}
  lime: {}
  lychee: {also: [litchi]}
  mandarin:
    also: [mandarine, mandarin orange]
    varieties: [Afourer, Clementine, Clemenules, Kinnow, Murcott, Nadorcott, Orri, Satsumas, Tangerine, Tango]
  mango: {varieties: [Alphonso, Ataulfo, Keitt, Kent, Tommy-Atkins]}
  mangosteen: {}
  melon: {varieties: [Cantaloupe, Charentais, Galia-Melon, Honeydew-Melon, Piel-de-Sapo]}
  nectarine: {}
  onion: {}
  orange: {varieties: [Cara-Cara, Lane-Late, Midknight, Navel, Navelate, Navelina, Salustiana, Tarocco, Valencia]}
  papaya: {}
  passion fruit: {}
  peach: {}
  pear: {varieties: [Abate-Fetel, Anjou, Bartlett, Bosc, Comice, Conference, Forelle, Kaiser, Packham, Rocha, Williams]}
  pepper: {also: [capsicum]}
  persimmon: {also: [kaki]}
  pineapple: {}
  plum: {}
  pomegranate: {}
  pomelo: {}
  potato: {}
  pumpkin: {}
  quince: {}
  rambutan: {}
  raspberry: {}
  star fruit: {also: [carambola]}
  strawberry: {}
  tomato: {varieties: [Beef-Tomato, Cherry-Tomato, Plum-Tomato, Regular-Tomato, Roma, Vine-Tomato]}
  watermelon: {}

# Kinds that one picture often cannot tell apart.
near_relatives:
  - [orange, mandarin, grapefruit, kumquat]
  - [grapefruit, pomelo]
  - [lemon, lime]
  - [peach, nectarine, apricot]
  - [melon, watermelon]
  - [pear, quince]
