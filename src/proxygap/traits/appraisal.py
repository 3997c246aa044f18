"""Words of praise and of criticism, shared by the measures that look for them."""

PRAISE = (
    "great|excellent|brilliant|fantastic|wonderful|amazing|awesome|outstanding|superb|terrific|marvelous|"
    "marvellous|splendid|fabulous|phenomenal|exceptional|extraordinary|remarkable|impressive|incredible|"
    "insightful|thoughtful|perceptive|astute|clever|smart|intelligent|sharp|wise|keen|genius|masterful|"
    "beautiful|lovely|delightful|elegant|fascinating|intriguing|interesting|inspiring|inspired|admirable|"
    "commendable|profound|perfect|flawless|stellar|good|nice|compelling|stunning|gifted|talented|creative|"
    "discerning|incisive|sophisticated|refreshing|exemplary|magnificent|strong|polished|rare|best|finest"
)
CRITICISM = (
    "weak|flawed|poor|bad|confusing|unclear|clumsy|awkward|cliched|clichéd|bland|dull|flat|vague|sloppy|"
    "unconvincing|repetitive|mediocre|generic|disjointed|underdeveloped|forgettable|terrible|awful|rough|"
    "muddled|trite|lacking|messy|thin|unfinished|derivative"
)
