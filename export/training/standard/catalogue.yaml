# The pictures on which the standard bundle's encoder is fitted to its small size. Their labels
# only balance the draw. docs/model-card.md says how to lay these files out under --data.

grades: [good, medium, bad]

photos:
  - {files: ["photos/variety_grocery/{split}/*/*"], variety: folder, weight: 7}
  - {files: ["photos/quality_lemon/{split}/*/*"], variety: [Lemon], grade: folder, weight: 1.2}
  - {files: ["photos/quality_tomato/{split}/*/*"], variety: [Regular-Tomato], grade: folder, weight: 0.6}
  - {files: ["photos/detect_fruit/images/{split}/*"], variety: [Orchard], weight: 0.8}

cutouts:
  - {files: ["photos/cutouts_grocery/*"], split: train, variety: file, grade: [good], weight: 3}
  - {files: ["photos/cutouts_lemon/{split}/*/*"], variety: [Lemon], grade: folder}
  - {files: ["photos/quality_tomato/{split}/*/*"], variety: [Regular-Tomato], grade: folder, weight: 0.5}
  - {files: ["photos/cutouts_fruits360/all/*/*"], split: by_folder, variety: folder, grade: [good], weight: 1.5}

things:
  - files:
      - debian/usr/share/tuxpaint/stamps/animals/**/*.png
      - debian/usr/share/tuxpaint/stamps/clothes/**/*.png
      - debian/usr/share/tuxpaint/stamps/food/vegetables/*.png
      - debian/usr/share/tuxpaint/stamps/household/**/*.png
      - debian/usr/share/tuxpaint/stamps/plants/**/*.png
    split: by_file

backgrounds:
  - files:
      - debian/usr/share/backgrounds/mate/nature/*
      - debian/usr/share/tuxpaint/templates/*.jpg
    split: by_file
