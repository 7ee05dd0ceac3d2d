# The grammar of generated descriptions. Alternatives are separated by "|", "3*" triples one's chance, and
# {name} expands another rule. A leading "_" is a space. sentences.py binds {top_colour}, {he} and the like.

query: >-
  4*{noun} {wearing} {outfit} | 3*{noun} {wearing} {outfit} {with_extra} | 2*a {noun} {wearing} {outfit} |
  2*a {noun} {wearing} {outfit} {with_extra} | {outfit} | {noun}, {outfit}, {extra} | {outfit}, {extra} |
  {noun} in {top_colour} | {noun} {wearing} {top} | {noun} {wearing} {lower} | {top_colour} {top_word} {noun} |
  {noun} {with_extra} {wearing} {outfit} | {request} {noun} {wearing} {outfit}
report: >-
  5*{subject} {wears} {outfit}. {remark}. | 3*{subject} {wears} {outfit}. {remark} and {predicate}. |
  2*{subject} {wears} {outfit} and {predicate}. | 2*{subject} {wears} {outfit}. |
  3*{subject} with {hair} {wears} {outfit}. {remark}. | 2*{subject} has {hair} and {wears} {outfit}. {remark}. |
  2*{subject} has {hair}. {he} {wears} {outfit} and {predicate}. |
  2*a {noun} {wearing} {top}, {lower} and {shoes}{trailing}. |
  2*{subject} {action} {wearing} {outfit}. {remark}. | {subject} {wears} {outfit} while {doing}. {remark}. |
  2*{subject} {wears} {top}. {he} {also_wears} {lower} and {shoes}. {remark}. |
  {subject} {wears} {lower}. {his} {top_word} is {top_colour}. {remark}. |
  {subject} {predicate}. {he} {wears} {outfit}. | a {noun} {wearing} {outfit} {predicate}. |
  {subject} {wearing} {outfit} {action} {with_extra}. |
  {his} {top_word} is {top_colour} and {he} {wears} {lower}. {subject} {predicate}. |
  a {noun} with {hair}, {wearing} {outfit}, {with_extra}{trailing}.
request: find a | find the | show me a | looking for a | search for the | i saw a | there is a | this is a | a photo of a
subject: 8*the {noun} | 6*a {noun} | 2*this {noun} | 2*{he} | the {hair_adjective} {noun} | a {hair_adjective} {noun}
wearing: 6*wearing | 5*in | dressed in | with | who is wearing | that wears
wears: 14*is wearing | 5*wears | 2*has on | is dressed in | is in | was wearing | wore | is seen wearing | appears to be wearing
also_wears: is also wearing | also has on | also wears | 2*is wearing | has
trailing: 3* | , {doing} | , {with_extra}
remark: 8*{he} {predicate} | {he} also {has_extra} | {his} hair is {hair_length} and {hair_colour} | the {noun} {predicate}
predicate: 7*{has_extra} | 2*{action} | has {hair}
with_extra: 2*with {extra} | {carrying_extra}

# Outfits. {outfit} is bound to `separates` or `one_piece`.
separates: >-
  6*{top} and {lower} | 3*{top} with {lower} | 7*{top}, {lower} and {shoes} | 2*{lower} and {top} |
  2*{lower}, {top} and {shoes} | {top}, {lower}, {shoes} | {top} and {lower} with {shoes} |
  {shoes}, {lower} and {top} | {top}, {shoes} and {lower} | {top} over {lower} | {top} paired with {lower}
one_piece: 4*{dress} | 4*{dress} and {shoes} | 2*{dress} with {shoes} | {shoes} and {dress} | 2*{separates}
dress: >-
  6*a {top_colour} {dress_word} | 2*a {dress_length} {top_colour} {dress_word} | a {top_colour} {dress_length} dress |
  a {top_colour} {sleeves} dress | a {dress_word} that is {top_colour}
dress_word: 12*dress | summer dress | sundress | frock | gown
dress_long: 3*long | ankle length | maxi | flowing | full length
dress_short: 3*short | 2*knee length | mini | above the knee
top: >-
  14*a {top_colour} {top_word}{top_detail} | 2*{top_colour} {top_word} | 3*a {top_colour} {sleeves} {top_word}{top_detail} |
  2*a {sleeves} {top_colour} {top_word}{top_detail} | a {top_colour} {top_word} with {sleeve_noun} |
  a {fit} {top_colour} {top_word} | a {top_word} that is {top_colour} | a {top_colour} {coloured} {top_word}
coloured: 3*colored | coloured | color | colour
fit: 2*loose | fitted | baggy | tight | casual | oversized | cotton | loose fitting | thin | v neck | crew neck | round neck
no_print: 30* | _with a small logo | _with {any_colour} trim
graphic: >-
  9* | 2*_with a logo | 2*_with a design on the front | 2*_with writing on it | 2*_with a graphic | _with a {any_colour} design |
  _with {any_colour} lettering | _with a {any_colour} print | _with a picture on the chest | _with an image on it |
  _with {any_colour} letters | _with text on the front | _with a {any_colour} graphic on the front | _with words printed on it
any_top: "{plain_top}"
collar: 8*{plain_top} | 4*shirt | 3*polo shirt | 3*collared shirt | polo | 2*button up shirt | button down shirt | dress shirt | shirt with a collar
sleeveless: 4*tank top | 2*sleeveless top | 2*sleeveless shirt | vest | 2*top | 2*shirt | camisole
jacket: 3*{outerwear} | jacket | cardigan | {plain_top}
top_man: 14*shirt | 9*t-shirt | 2*tee shirt | tee | tshirt | 3*top | jersey | 7*{outerwear}
top_woman: 11*shirt | 5*t-shirt | tee shirt | tee | tshirt | 8*top | 4*blouse | tunic | 7*{outerwear}
top_long: 5*shirt | 2*top | dress shirt | button down shirt | 8*{outerwear}
# The footage is of summer, so outerwear takes the colour of whatever is worn on top.
outerwear: >-
  12*jacket | 6*coat | 4*sweater | 3*hoodie | 2*sweatshirt | jumper | cardigan | pullover | vest | blazer | parka |
  windbreaker | raincoat | fleece | anorak | overcoat | winter coat | hooded jacket | puffer jacket | suit jacket | uniform
sleeves_short: 4*short sleeved | 4*short sleeve | half sleeve
sleeves_long: long sleeved | long sleeve
sleeves_none: sleeveless
sleeve_noun_none: 2*no sleeves | straps
sleeve_noun_short: short sleeves
sleeve_noun_long: long sleeves
lower_trousers: >-
  14*{lower_colour} {trousers} | 3*a pair of {lower_colour} {trousers} | 2*long {lower_colour} {trousers} |
  {lower_colour} {coloured} {trousers} | {trousers} that are {lower_colour} | {fit_lower} {lower_colour} {trousers}
fit_lower: loose | tight | baggy | skinny | slim | fitted | casual
trousers_man: 14*pants | 4*trousers | 3*slacks | dress pants | chinos | sweatpants | joggers | track pants | cargo pants | bottoms
trousers_woman: 14*pants | 3*trousers | slacks | 2*leggings | 2*capris | capri pants | cropped pants | tights | bottoms
trousers_dark: 5*{plain_trousers} | jeans
trousers_blue: 8*jeans | denim jeans | denim pants | 4*{plain_trousers}
lower_capris: 3*{lower_colour} capris | 3*{lower_colour} capri pants | {lower_colour} cropped pants | 5*{lower_colour} {trousers} | 2*{lower_colour} {shorts}
lower_patterned: 3*{lower_shade} | 2*{lower_shade} {pattern} | 2*{pattern} | {lower_shade} and white
lower_shorts: >-
  14*{lower_colour} {shorts} | 3*a pair of {lower_colour} {shorts} | {lower_colour} {coloured} {shorts} |
  {shorts} that are {lower_colour} | {lower_colour} {shorts} {knee}
knee: that reach the knees | above the knee | that end at {his} knees | below the knees
shorts_man: 20*shorts | 2*knee length shorts | cargo shorts | athletic shorts | short pants | capri pants | bermuda shorts | gym shorts
shorts_woman: 20*shorts | 2*short shorts | short pants | capris | capri pants | mini shorts
shorts_blue: 3*{plain_shorts} | 2*jean shorts | 2*denim shorts
lower_skirt: 8*a {lower_colour} skirt | 2*a {dress_length} {lower_colour} skirt | a {lower_colour} {dress_length} skirt | a skirt that is {lower_colour}
shoes_unseen: 2*{shoe_word} | {shoes_coloured}
shoes_coloured: 14*{shoe_colour} {shoe_word} | 3*a pair of {shoe_colour} {shoe_word} | {shoe_word} | {shoe_colour} {shoe_word} with {any_colour} {shoe_part}
shoe_part: soles | laces | socks | trim | straps
shoes_man: 12*shoes | 4*sneakers | 2*tennis shoes | trainers | running shoes | boots | loafers | athletic shoes
shoes_woman: 10*shoes | 3*sneakers | tennis shoes | flats | heels | high heels | boots | trainers
sandals_man: 6*sandals | 2*flip flops | slippers | shoes
sandals_woman: 7*sandals | flip flops | 2*shoes | open toed shoes
footwear_man: 4*{shoes_man} | {sandals_man}
footwear_woman: 2*{shoes_woman} | {sandals_woman}

# People.
noun: 10*{person} | {build} {person}
build: slim | thin | tall | slender | skinny | medium build
man_child: 4*boy | 2*young boy | little boy | child | kid
man_young: 16*man | 4*young man | 3*boy | 2*guy | 2*male | person | teenager | student | pedestrian | teenage boy | someone
man_adult: 18*man | 2*male | guy | 2*gentleman | middle aged man | older man | person | adult | pedestrian
man_old: 4*man | 3*older man | 2*old man | 2*elderly man | gentleman | senior
woman_child: 4*girl | 2*young girl | little girl | child | kid
woman_young: 16*woman | 4*young woman | 6*girl | 4*lady | 2*female | young lady | person | teenager | student | pedestrian | young girl
woman_adult: 18*woman | 5*lady | 2*female | middle aged woman | older woman | person | adult | pedestrian
woman_old: 4*woman | 3*older woman | 2*old lady | 2*elderly woman | lady | senior
he_man: he
he_woman: she
his_man: his
his_woman: her
hair_short: 5*short {hair_colour} hair | 4*{hair_colour} hair | 2*short hair | {hair_colour} short hair | a short haircut | {hair_colour} hair and glasses
hair_long: >-
  5*long {hair_colour} hair | 3*{hair_colour} hair | 2*long hair | shoulder length {hair_colour} hair | a ponytail |
  {hair_colour} hair in a ponytail | {hair_colour} hair pulled back | straight {hair_colour} hair | {hair_colour} hair tied up in a bun
hair_colour: 7*black | 4*dark | brown | dark brown
hair_length_short: short
hair_length_long: long
hair_adjective: 2*{hair_colour} haired | {hair_length} haired

# What is carried. {extra} and its two verb forms are bound to one of the person's own things.
backpack: 6*a {bag_colour} {backpack_word} | 4*a {backpack_word} | a large {bag_colour} {backpack_word} | 2*a {bag_colour} {backpack_word} {on_back}
backpack_word: 14*backpack | 2*back pack | rucksack | book bag | knapsack | school bag | bookbag
on_back: 3*on {his} back | over {his} shoulders | on both shoulders
bag: 4*a {bag_colour} {bag_word} | 2*a {bag_word} | 5*a {bag_colour} {bag_word} {on_shoulder} | a {bag_word} {on_shoulder}
bag_word_man: 6*bag | 3*shoulder bag | 2*messenger bag | satchel | crossbody bag
bag_word_woman: 6*bag | 5*purse | 3*shoulder bag | 2*handbag | tote bag | crossbody bag | small purse
on_shoulder: 3*over {his} shoulder | on {his} {side} shoulder | across {his} body | slung over one shoulder | at {his} side | with a strap across {his} chest
handbag: 3*a {bag_colour} {handbag_word} | 2*a {handbag_word} | 4*a {bag_colour} {handbag_word} {in_hand} | a {handbag_word} {in_hand}
handbag_word: 8*bag | 3*handbag | 2*shopping bag | plastic bag | purse | briefcase | tote
in_hand: 2*in {his} hand | 2*in {his} {side} hand | in one hand | on {his} arm
hat: 3*a hat | 2*a cap | a baseball cap | a sun hat | 2*a {any_colour} hat | a {any_colour} cap | a hat on {his} head | a beanie
side: left | right
has_carried: 8*is carrying {extra} | 3*has {extra} | 3*carries {extra} | is wearing {extra} | is holding {extra} | holds {extra}
has_worn: is wearing {extra} | 2*has {extra} | wears {extra}
carrying_carried: 4*carrying {extra} | holding {extra} | and {extra}
carrying_worn: wearing {extra} | and {extra}

# Words that say nothing about who it is, so that the model learns to pass over them.
nothing: 3*{hair} | 2*{shoes} | 2*glasses | a watch | sunglasses | a watch on {his} {side} wrist | a belt | eyeglasses | a bracelet | a necklace
action: 5*is {doing} | walks {where} | was {doing} | appears to be {doing} | can be seen {doing}
cycling: 4*riding a bike | 4*riding a bicycle | on a bike | cycling | sitting on a bicycle | 2*{on_foot}
umbrella: 3*holding an umbrella | 2*carrying an umbrella | under an umbrella | 2*holding a {any_colour} umbrella | {on_foot}
on_foot: >-
  4*walking | 5*walking {where} | standing {where} | looking at {his} phone | holding a cell phone | looking down |
  looking to the {side} | holding something {in_hand} | facing away from the camera | talking on a phone |
  holding a {any_colour} object {in_hand} | crossing the road | running | carrying some papers |
  carrying a bottle of water | swinging {his} arms
where: >-
  down the street | on the sidewalk | away | away from the camera | towards the camera | outside | to the {side} |
  along the pavement | past some bicycles | near a building | by the entrance | through a park | alone | forward

# Colours, by the shades that appearance.py tells apart.
any_colour: 5*black | 4*white | 2*gray | grey | 2*blue | 2*red | 2*brown | dark | pink | green | yellow | tan | orange | purple | silver
any_shoe_colour: 8*black | 5*white | 2*gray | grey | 2*dark | 2*brown | blue | red | light | tan | black and white | pink
any_bag_colour: 10*black | 3*dark | 3*small | large | brown | white | gray
black: 16*black | 2*dark | solid black | plain black
white: 20*white | light | plain white | solid white | cream | off white | light colored
gray: 6*gray | 5*grey | light gray | light grey | dark gray
light_gray: 4*gray | 3*grey | 3*light gray | 2*light grey | 2*light | white | pale gray | silver
dark_gray: 4*gray | 3*grey | 3*dark gray | 2*dark grey | 2*dark | charcoal | black
red: 14*red | 2*bright red | scarlet | crimson
maroon: 4*red | 3*dark red | 3*maroon | 2*burgundy | wine red
pink: 12*pink | 3*light pink | pale pink | peach | salmon
hot_pink: 9*pink | 2*bright pink | hot pink | 2*red | magenta | coral
orange: 10*orange | 2*bright orange | red | reddish orange
yellow: 14*yellow | 2*bright yellow | gold | mustard
pale_yellow: 6*yellow | 3*light yellow | 2*pale yellow | cream | beige | tan
green: 14*green | 2*bright green | lime green
light_green: 6*green | 4*light green | mint green | pale green | mint
dark_green: 6*green | 3*dark green | 2*olive | olive green | army green | dark
teal: 4*green | 4*blue | 3*teal | 2*turquoise | aqua | blue green | light blue | cyan
blue: 16*blue | bright blue | royal blue
light_blue: 7*blue | 7*light blue | pale blue | sky blue | light | faded blue
navy: 7*blue | 4*dark blue | 2*navy | 2*navy blue | 2*dark
purple: 16*purple | violet | dark purple | bright purple | lavender
brown: 10*brown | 2*dark brown | tan | khaki | dark
khaki: 5*khaki | 5*tan | 3*brown | 3*beige | 2*light brown | light
striped: >-
  4*striped | 3*{pattern_colour} striped | 3*{pattern_colour} and white striped | black and white striped |
  white and {pattern_colour} striped | {pattern_colour} and white | striped {pattern_colour} | stripy
plaid: 3*plaid | checkered | 3*{pattern_colour} plaid | 2*{pattern_colour} and white plaid | 2*{pattern_colour} and white checkered | {pattern_colour} checked | {pattern_colour} and white
patterned: 3*{pattern_colour} {pattern} | 2*{pattern} | 2*{pattern_colour} and white {pattern} | 3*{pattern_colour} | {pattern_colour} and white | multi colored
pattern_man: 2*plaid | checkered | 3*patterned | printed | camouflage
pattern_woman: 3*floral | 3*patterned | 2*printed | flowered | polka dot | plaid | print
