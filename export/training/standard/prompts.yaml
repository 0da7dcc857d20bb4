# The words from which the standard bundle's heads are made. Model-written.

# A kind scores by any of its looks. To those below come its plain name and a rotten one.
#   prior: how much likelier it is on a packing line than the commonest kinds, as a logarithm.
#   lenience: taken off the logit of decay, for skin that looks worn when it is sound.
#   faint: the detector scores it low.
#   smooth: the grade model knows such skin. On any other it mistakes the texture for defects.
kinds:
  apple:
    smooth: true
    looks: [red apple, green apple, yellow apple]
    varieties:
      Golden-Delicious: yellow golden delicious apple
      Granny-Smith: green granny smith apple
      Pink-Lady: pink lady apple
      Red-Delicious: dark red delicious apple
      Royal-Gala: striped royal gala apple
  apricot: {smooth: true, prior: -1}
  avocado: {lenience: 3, looks: [green avocado, dark hass avocado]}
  banana: {lenience: 1, faint: true, looks: [green banana, spotted overripe banana, bunch of bananas]}
  blackberry: {faint: true, lenience: 3, prior: -1}
  blueberry: {lenience: 3, prior: -1}
  cherimoya: {lenience: 3, prior: -2}
  cherry: {faint: true, lenience: 1, prior: -1}
  coconut: {lenience: 3, prior: -2}
  cucumber: {faint: true, lenience: 1, prior: -1}
  date: {lenience: 3, prior: -2, name: date fruit}
  dragon fruit: {faint: true, lenience: 1, prior: -1}
  durian: {faint: true, lenience: 3, prior: -2}
  eggplant: {faint: true, lenience: 1, prior: -2}
  fig: {lenience: 3, prior: -2}
  grape: {faint: true, lenience: 1, prior: -1, looks: [bunch of grapes]}
  grapefruit: {smooth: true, prior: -1, varieties: {Red-Grapefruit: red grapefruit}}
  guava: {smooth: true, prior: -2}
  jackfruit: {lenience: 3, prior: -2}
  kiwi: {smooth: true, lenience: 3, name: kiwi fruit, looks: [whole brown kiwifruit]}
  kumquat: {smooth: true, prior: -3}
  lemon: {smooth: true, looks: [yellow lemon]}
  lime: {smooth: true, looks: [green lime]}
  lychee: {lenience: 3, prior: -2}
  mandarin:
    smooth: true
    name: mandarin orange
    looks: [tangerine, clementine]
    varieties: {Clementine: clementine, Satsumas: satsuma mandarin}
  mango: {smooth: true, looks: [green mango, red and green mango]}
  mangosteen: {lenience: 3, prior: -2}
  melon:
    lenience: 1
    looks: [cantaloupe melon, yellow honeydew melon, galia melon]
    varieties: {Cantaloupe: cantaloupe melon, Galia-Melon: galia melon, Honeydew-Melon: yellow honeydew melon}
  nectarine: {lenience: 1, smooth: true, prior: -0.5}
  onion: {lenience: 1, prior: -2, looks: [red onion]}
  orange: {smooth: true, name: orange fruit, looks: [navel orange, greenish unripe orange fruit]}
  papaya: {smooth: true, prior: -1, looks: [green papaya]}
  passion fruit: {lenience: 3, prior: -2}
  peach: {lenience: 1, smooth: true}
  pear:
    smooth: true
    lenience: 1
    looks: [green pear, brown pear, red pear]
    varieties: {Anjou: green anjou pear, Conference: long conference pear, Kaiser: brown bosc pear}
  pepper: {faint: true, prior: -1, name: bell pepper, looks: [green bell pepper, yellow bell pepper, chili pepper]}
  persimmon: {smooth: true, prior: -2}
  pineapple: {lenience: 3, faint: true}
  plum: {smooth: true, lenience: 3, prior: -0.5, looks: [dark purple plum]}
  pomegranate: {lenience: 1}
  pomelo: {smooth: true, prior: -3}
  potato: {lenience: 3, prior: -2}
  pumpkin: {lenience: 1, prior: -2}
  quince: {smooth: true, prior: -3}
  rambutan: {faint: true, lenience: 3, prior: -2}
  raspberry: {faint: true, lenience: 3, prior: -1}
  star fruit: {faint: true, prior: -2}
  strawberry: {faint: true, lenience: 1}
  tomato:
    smooth: true
    looks: [red tomato, yellow tomato, green tomato, cherry tomato, dark kumato tomato]
    varieties: {Beef-Tomato: ribbed beefsteak tomato, Regular-Tomato: round salad tomato, Vine-Tomato: tomato on the vine}
  watermelon: {lenience: 1}

# What may come under the camera and is no fruit.
things: [hand, finger, person's arm, person's face, glove, rubber glove, leaf, pile of leaves, twig, flower,
  flower petal, stone, pebble, rock, clod of soil, egg, brown chicken egg, white egg, easter egg, cup, mug,
  paper cup, bowl, plate, bottle, bottle cap, tin can, ball, tennis ball, ping pong ball, golf ball, cricket ball,
  basketball, football, balloon, toy, light bulb, coin, button, knife, tool, bolt, pen, phone, computer mouse,
  cable, cardboard box, plastic bag, piece of paper, label, cloth, sponge, shoe, bread roll, animal, insect,
  snail, empty conveyor belt, empty table, wall, blurry background]

template: a close-up photo of a single whole {}.

sound: [fresh, perfect, healthy, flawless]
decayed: [rotten, moldy, bruised, damaged]

# These figures were chosen on the val splits.
scales: {kind: 112, sharpness: 1.2, variety: 80, decay: 224, fruit_bias: 1.5, decay_bias: -0.4}
calibration:
  second_looks: false
  min_confidence: 0.7
  min_gap: 0.2
  min_guess_confidence: 0.4
  foreign_odds: 3
  heads: {grade: {temperature: 0.846, min_confidence: 0.75}}
  gallery: {floor: -1, reach: 0.31}
