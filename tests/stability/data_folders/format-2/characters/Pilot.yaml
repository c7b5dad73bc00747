name: Pilot
greeting: Ahoy, {{user}}!
character_book:
  entries:
  - keys:
    - reef
    content: The reef lies to the north.
