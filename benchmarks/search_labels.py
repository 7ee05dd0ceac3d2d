"""Model-labelled sentences for three scenes, written from their crops before search was tuned.

Each sentence has all whom it fits. A person is their number in the scene's truth. A vehicle has no truth,
so it is a point that its box holds: (camera, frame, x, y).
"""

VAN, PARKED_CAR = ("view1", 397, 688, 72), ("view1", 397, 751, 72)


def _road(*points: tuple[int, int, int]) -> list[tuple[str, int, int, int]]:
    return [("cctv", *point) for point in points]


TANKER, BOX_TRAILER, FLATBED = _road((358, 207, 32), (632, 590, 33), (678, 589, 35))
WHITE_CARS = _road((133, 176, 52), (488, 528, 44), (640, 520, 41))
RED_CAR, RED_MINIVAN, RED_SALOON = _road((48, 206, 40), (292, 570, 34), (514, 510, 37))
SILVER_CAR, SILVER_SUV = _road((422, 267, 43), (696, 551, 63))
BLUE_SUV, BLACK_MINIVAN = _road((406, 260, 45), (460, 273, 44))
BROWN_MINIVAN, BLACK_SALOON = _road((590, 520, 36), (672, 511, 38))
RED_MOTORCYCLES = _road((422, 156, 70), (488, 160, 56), (530, 126, 70), (542, 200, 48))
OTHER_MOTORCYCLES = _road(
    (432, 154, 57), (454, 257, 16), (478, 122, 93), (524, 89, 119), (546, 244, 23), (566, 38, 108)
)

SENTENCES = {
    "pets-two": {
        "white van": [VAN],
        "a silver hatchback": [PARKED_CAR],
        "woman with blonde hair": [4],
        "a woman with curly hair in a long black coat": [4],
        "a woman with long dark hair": [6],
        "a girl in a red jacket holding a sheet of paper": [6],
        "someone in a white woolly hat": [16],
        "a woman carrying a big shoulder bag": [16],
        "a balding man in a dark jacket and blue jeans": [2],
        "an older man with grey hair and a blue anorak": [7],
        "a man in a striped jumper and pale jeans": [17],
        "a man in a red and navy puffer jacket with white trainers": [3],
        "a man with glasses, all in black, with his hands in his pockets": [1],
        "a man in a leather jacket with a grey hood, holding a piece of paper": [8],
        "a young man with dark hair, a black jacket and faded jeans": [5],
    },
    "terrace": {
        "a man with a red scarf": [7],
        "a man in a white sweater": [6],
        "a dark-haired man in a cream cardigan and jeans": [6],
        "a person with big curly hair": [1],
        "a brown track top with an orange stripe down the sleeve": [1],
        "a man in a black coat and brown trousers": [2],
        "a man in a long grey parka with his hands in his pockets": [0],
        "a man with short fair hair, a black pullover and light blue jeans": [3],
        "a man with a shaved head, a black jacket and grey trousers": [8],
        "a man in a dark brown jacket and blue jeans": [5],
        "a man with thick black hair, a black jacket and jeans": [4],
    },
    "highway": {
        "a tanker truck": [TANKER],
        "a lorry with a red cab": [TANKER, FLATBED],
        "a white semi truck with a box trailer": [BOX_TRAILER],
        "a flatbed carrying orange tractors": [FLATBED],
        "a white car": WHITE_CARS,
        "a dark red minivan": [RED_MINIVAN],
        "a maroon sedan": [RED_CAR, RED_SALOON],
        "a silver SUV": [SILVER_SUV],
        "a silver car with a roof rack": [SILVER_CAR, SILVER_SUV],
        "a dark blue SUV": [BLUE_SUV],
        "a black sedan": [BLACK_SALOON],
        "a black minivan": [BLACK_MINIVAN, BROWN_MINIVAN],
        "a motorbike": RED_MOTORCYCLES + OTHER_MOTORCYCLES,
        "a red motorcycle": RED_MOTORCYCLES,
    },
}
