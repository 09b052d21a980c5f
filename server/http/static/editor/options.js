// A share's options: each value's words, and what it means.

export const ACCESS = {
  RESTRICTED: ["Restricted", "Only users and roles that you grant it to."],
  ORGANIZATION: ["Organization", "Every user of this server but guests."],
  UNRESTRICTED: ["Unrestricted", "Any user who has its URL, guests too."],
};

export const VISIBILITY = {
  DISCOVERABLE: ["Discoverable", "Listed for those who may read it."],
  HIDDEN: ["Hidden", "Left out of listings. An unrestricted share always is."],
};

export const UPDATE = {
  AUTOMATIC: ["Automatic", "Readers get each commit."],
  MANUAL: ["Manual", "Readers get a snapshot, until you publish again."],
};
