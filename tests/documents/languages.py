"""A few sentences in each language, with the legacy encodings that it is saved in."""

SENTENCES = {
    "English": (
        ["cp1252"],
        "The café’s “special” costs £4.50 – or €5. It’s naïve to think that it’ll stay at 20°C… "
        "We sent her résumé on Monday — twice.",
    ),
    "German": (
        ["cp1252"],
        "Die Fähre über den Fluss fährt täglich um fünf. Größere Gruppen müssen früher buchen. "
        "Für Kinder gibt es eine Ermäßigung, und Hunde dürfen mit.",
    ),
    "French": (
        ["cp1252"],
        "Le bateau part à cinq heures, même en été. Les élèves reçoivent un billet près de la forêt. "
        "Où est passée ma sœur ? Elle était déjà là, très tôt.",
    ),
    "Spanish": (
        ["cp1252"],
        "¿A qué hora sale el barco mañana? Los niños pequeños también están aquí. "
        "El año pasado la estación cerró después del último día de campaña.",
    ),
    "Portuguese": (
        ["cp1252"],
        "O barco não sai amanhã de manhã. As crianças estão à espera na estação. "
        "Você já viu as informações sobre o próximo mês?",
    ),
    "Italian": (
        ["cp1252"],
        "La nave è già partita dalla città. Perciò non può più tornare lunedì, perché il mare è mosso. "
        "Sarà così anche domani.",
    ),
    "Danish": (
        ["cp1252"],
        "Færgen sejler først på lørdag. Børnene må vente på øen, når det blæser. Så går vi hjem før mørket.",
    ),
    "Polish": (
        ["cp1250"],
        "Łódź odpływa o piątej, również w święta. Dzieci mogą płynąć za darmo, jeśli są z rodzicami. "
        "Proszę wcześniej kupić bilet, bo później może ich zabraknąć.",
    ),
    "Czech": (
        ["cp1250"],
        "Loď odplouvá v pět hodin, a to i v neděli. Děti můžou jet zdarma, když přijdou s rodiči. "
        "Lístky si kupte včas, protože později už nemusí být.",
    ),
    "Hungarian": (
        ["cp1250"],
        "A hajó öt órakor indul a kikötőből. A gyerekek ingyen utazhatnak, ha a szülők is jönnek. "
        "Előre kell jegyet venni, mert később nem egyszerű.",
    ),
    "Turkish": (
        ["cp1254"],
        "Vapur her gün saat beşte kalkıyor. Çocuklar için bilet almanız gerekmiyor. "
        "İskeleye doğru yürüyün, ışıkların yanında sağa dönün.",
    ),
    "Lithuanian": (
        ["cp1257"],
        "Laivas išplaukia penktą valandą. Vaikų bilietai pigesni, tačiau juos būtina įsigyti iš anksto. "
        "Žiemą keltas neplaukia, nes upė užšąla.",
    ),
    "Russian": (
        ["cp1251", "koi8_r"],
        "Паром отходит каждый день в пять часов. Дети едут бесплатно, если они с родителями. "
        "Билеты лучше купить заранее, потому что потом их может не быть.",
    ),
    "Greek": (
        ["cp1253"],
        "Το πλοίο φεύγει κάθε μέρα στις πέντε. Τα παιδιά ταξιδεύουν δωρεάν με τους γονείς τους. "
        "Αγοράστε τα εισιτήρια νωρίς, γιατί μετά δεν θα υπάρχουν.",
    ),
    "Hebrew": (
        ["cp1255"],
        "המעבורת יוצאת בכל יום בשעה חמש. ילדים נוסעים בחינם עם ההורים שלהם. "
        "כדאי לקנות כרטיסים מראש, כי אחר כך לא יהיו.",
    ),
    "Arabic": (
        ["cp1256"],
        "تغادر السفينة كل يوم في الساعة الخامسة. يسافر الأطفال مجانا مع الوالدين. "
        "من الأفضل شراء التذاكر قبل الموعد لأنها قد تنفد.",
    ),
    "Thai": (["cp874"], "เรือออกทุกวันเวลาห้าโมงเย็น เด็กเดินทางฟรีเมื่อมากับพ่อแม่ ควรซื้อตั๋วล่วงหน้าเพราะอาจจะหมดก่อน"),
    "Japanese": (
        ["cp932", "euc_jp"],
        "船は毎日五時に港を出ます。子供は親と一緒なら無料です。チケットは早めに買ってください。",
    ),
    "Simplified Chinese": (
        ["gb18030"],
        "渡船每天五点从港口出发。儿童和父母一起可以免费乘坐。请提前买票，因为以后可能就没有了。",
    ),
    "Traditional Chinese": (
        ["cp950", "gb18030"],
        "渡船每天五點從港口出發。兒童和父母一起可以免費乘坐。請提前買票，因為以後可能就沒有了。",
    ),
    "Korean": (
        ["cp949"],
        "배는 매일 다섯 시에 항구를 떠납니다. 어린이는 부모와 함께라면 무료입니다. "
        "표는 미리 사 두는 것이 좋습니다.",
    ),
}
