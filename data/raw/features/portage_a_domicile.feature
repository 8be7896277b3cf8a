# language: fr
@portage
Fonctionnalité: Portage à domicile
  La bibliothèque livre les personnes qui ne peuvent pas se déplacer.

  Contexte:
    Soit une lectrice inscrite au service de portage

  Scénario: Demander une livraison dans la zone desservie
    Soit son adresse est dans la zone desservie
    Quand elle demande la livraison de "Germinal"
    Alors la demande est acceptée

  Scénario: Demander une livraison hors de la zone desservie
    Soit son adresse n'est pas dans la zone desservie
    Quand elle demande la livraison de "Germinal"
    Alors la demande est refusée

  Plan du scénario: Jour de tournée selon le quartier
    Soit elle habite le quartier "<quartier>"
    Quand elle consulte sa prochaine livraison
    Alors le jour indiqué est "<jour>"

    Exemples:
      | quartier | jour  |
      | Centre   | mardi |
      | Port     | jeudi |

  Scénario: Reprendre les documents lors du passage
    Soit elle a emprunté les documents suivants:
      | titre   | support         |
      | Candide | gros caractères |
      | L'Avare | livre audio     |
    Quand le bénévole les reprend à son domicile
    Alors elle n'a plus aucun prêt en cours

  @absence
  Scénario: Absence lors de la livraison
    Soit une livraison prévue aujourd'hui
    Quand personne n'ouvre la porte
    Alors la livraison est reportée à la tournée suivante
    Et la lectrice est prévenue par téléphone
