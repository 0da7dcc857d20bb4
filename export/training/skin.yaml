# What the skin model learns from. docs/model-card.md says how to lay these files out under --data.
# Outside the lemon and tomato sets the grades are model-labelled, a whole class at a time.

grades: [good, bad]

credit:
  - "Lemon quality dataset: Yusuf Emir (MIT)"
  - "FGrade: Das, Kar and Sekh, CVIP 2020 (MIT)"
  - "GroceryStoreDataset: Klasson, Zhang and Kjellström, WACV 2019 (MIT)"
  - "AppleBBCH81: Kodors et al. (CC BY 4.0)"
  - "Tomato Plant Factory Dataset: Wu, Wang, Liu and Sun (CC BY 4.0)"
  - "Fruits-360: Mihai Oltean (CC BY-SA 4.0)"

photos:
  - {files: ["photos/variety_grocery/{split}/[!B]*/*"], variety: folder, grade: [good], weight: 6}
  - {files: ["photos/quality_lemon/{split}/*/*"], grade: folder, weight: 3}
  - {files: ["photos/detect_fruit/images/{split}/*"], grade: [good], weight: 1.5}

cutouts:
  - {files: ["photos/cutouts_grocery/*"], split: train, variety: file, grade: [good], weight: 2}
  - {files: ["photos/cutouts_lemon/{split}/*/*"], grade: folder, weight: 4}
  - {files: ["photos/quality_tomato/{split}/[gb]*/*"], grade: folder, weight: 1.6}
  - files:
      - debian/usr/share/tuxpaint/stamps/food/fruit/apple_*.png
      - debian/usr/share/tuxpaint/stamps/food/fruit/[kmop][aeior][anmw]*.png
      - debian/usr/share/tuxpaint/stamps/food/fruit/avocado.png
    split: train
    grade: [good]
    weight: 1.2
  - {files: ["photos/cutouts_fruits360/all/Tomato_[!9]*/*"], split: by_folder, grade: [good], weight: 2}
  - files:
      - photos/cutouts_fruits360/all/Apple_1[01478]/*
      - photos/cutouts_fruits360/all/Apple_[58]/*
      - photos/cutouts_fruits360/all/Apple_[BCP]*/*
      - photos/cutouts_fruits360/all/Apple_Golden_2/*
      - photos/cutouts_fruits360/all/Apple_Granny_Smith_1/*
      - photos/cutouts_fruits360/all/Apple_Red_[12D]*/*
    split: by_folder
    grade: [good]
    weight: 4
  - files:
      - photos/cutouts_fruits360/all/Apple_Rotten_1/*
      - photos/cutouts_fruits360/all/Apple_9/*
    split: train
    grade: [bad]
    weight: 0.5

backgrounds:
  - files:
      - debian/usr/share/backgrounds/mate/nature/*
      - debian/usr/share/tuxpaint/templates/*.jpg
    split: by_file
