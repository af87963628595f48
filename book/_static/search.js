// Rank the entries of SEARCH_INDEX (see search_index.py) for the query in the URL, and list them.
(() => {
  const MAX_RESULT_COUNT = 40;
  const EXCERPT_WORD_COUNT = 32;
  const EXCERPT_LEADING_WORD_COUNT = 8;
  // A match counts this many times one in an entry's text.
  const TITLE_WEIGHT = 4;
  const PAGE_TITLE_WEIGHT = 0.5;
  const CODE_WEIGHT = 0.5;
  const PREFIX_WEIGHT = 0.3;
  const MIN_PREFIX_LENGTH = 3;
  const PHRASE_FACTOR = 2;
  // A page that returns to a term is more likely to be about it. This scales the log of its hits.
  const PAGE_HIT_WEIGHT = 0.25;
  const SATURATION = 1.2; // k1 of BM25

  const ABBREVIATIONS = { thm: "theorem", lem: "lemma", cor: "corollary", sec: "section" };
  // An equation's number, or a word. "5.8", "A.1" and "K_p" are one word each.
  const TOKEN = /(?<![\p{L}\d])\(\d+\)|[\p{L}\d]+(?:[._][\p{L}\d]+)*/gu;
  const WORD_OR_FORMULA = /(?:\\\(.*?\\\)|\S)+/g;

  const stems = new Map();

  function stemWord(word) {
    if (!stems.has(word)) {
      stems.set(word, /^[a-z]+$/.test(word) ? new Stemmer().stemWord(word) : word);
    }
    return stems.get(word);
  }

  function tokenize(text) {
    const withoutTex = text.replace(/\\[()]/g, " ").replace(/_[{\\]+/g, "_");
    const folded = withoutTex.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
    return (folded.match(TOKEN) ?? []).map(stemWord);
  }

  // Rewrite "eq. 31", "31", "thm3.1" or "assumption A2" as the book writes them.
  function normalizeQuery(query) {
    return query
      .trim()
      .toLowerCase()
      .replace(/^(?:(?:equation|inequality|eqn?)\.?\s*)?\(?(\d{1,2})\)?$/, "($1)")
      .replace(/^assumption\s+\(?(a\d)\)?$/, "$1")
      .replace(/^(thm|lem|cor|sec)(?:\.\s*|\s+|(?=\d))/, (_, word) => `${ABBREVIATIONS[word]} `)
      .replace(/^(theorem|lemma|corollary|remark|section)(?=\d)/, "$1 ");
  }

  function matchToken(token, term) {
    if (token === term) return 1;
    if (term.length < MIN_PREFIX_LENGTH) return 0;
    const isPrefix = token.startsWith(term) || token.includes(`_${term}`);
    return isPrefix ? PREFIX_WEIGHT : 0;
  }

  function countMatches(tokens, term) {
    return tokens.reduce((count, token) => count + matchToken(token, term), 0);
  }

  function saturate(count) {
    return (count * (SATURATION + 1)) / (count + SATURATION);
  }

  // Return 0 unless every term occurs, and some term occurs outside the page's title.
  function scoreEntry(entry, terms) {
    const fields = [entry.title, entry.text, entry.code.join(" "), entry.page];
    const [title, text, code, page] = fields.map(tokenize);
    let score = 0;
    let hasOwnMatch = false;
    for (const term of terms) {
      const ownScore =
        TITLE_WEIGHT * Math.min(1, countMatches(title, term)) +
        saturate(countMatches(text, term)) +
        CODE_WEIGHT * Math.min(1, countMatches(code, term));
      const termScore = ownScore + PAGE_TITLE_WEIGHT * countMatches(page, term);
      if (!termScore) return 0;
      hasOwnMatch ||= ownScore > 0;
      score += termScore;
    }
    if (!hasOwnMatch) return 0;
    const phrase = ` ${terms.join(" ")} `;
    const hasPhrase = [title, text].some((tokens) => ` ${tokens.join(" ")} `.includes(phrase));
    return hasPhrase ? PHRASE_FACTOR * score : score;
  }

  // Return the entries that the query names, then the best of each page, then the others.
  function rankEntries(terms) {
    const phrase = terms.join(" ");
    const isNamed = (entry) => entry.names.some((name) => tokenize(name).join(" ") === phrase);
    const namedEntries = SEARCH_INDEX.filter(isNamed);
    const hits = SEARCH_INDEX.filter((entry) => !isNamed(entry))
      .map((entry) => ({ entry, score: scoreEntry(entry, terms) }))
      .filter((hit) => hit.score > 0)
      .sort((first, second) => second.score - first.score);

    const scorePage = (pageHits) =>
      pageHits[0].score * (1 + PAGE_HIT_WEIGHT * Math.log(pageHits.length));
    const getPath = (entry) => entry.url.split("#")[0];
    const namedPaths = new Set(namedEntries.map(getPath));
    const bestHits = [...Map.groupBy(hits, (hit) => getPath(hit.entry))]
      .filter(([path]) => !namedPaths.has(path))
      .map(([, pageHits]) => pageHits)
      .sort((first, second) => scorePage(second) - scorePage(first))
      .map((pageHits) => pageHits[0]);
    const orderedHits = [...new Set([...bestHits, ...hits])];
    return [...namedEntries, ...orderedHits.map((hit) => hit.entry)];
  }

  function createElement(tagName, className, ...children) {
    const element = Object.assign(document.createElement(tagName), { className });
    element.append(...children);
    return element;
  }

  function createExcerpt(text, terms) {
    const words = text.match(WORD_OR_FORMULA) ?? [];
    const isMatch = (word) => terms.some((term) => countMatches(tokenize(word), term) > 0);
    const start = Math.max(0, words.findIndex(isMatch) - EXCERPT_LEADING_WORD_COUNT);
    const end = start + EXCERPT_WORD_COUNT;
    const excerpt = createElement("p", "search-excerpt", start > 0 ? "… " : "");
    for (const word of words.slice(start, end)) {
      excerpt.append(isMatch(word) ? createElement("mark", "", word) : word, " ");
    }
    excerpt.append(end < words.length ? "…" : "");
    return excerpt;
  }

  function createResult(entry, terms) {
    const link = Object.assign(createElement("a", "", entry.title), { href: entry.url });
    const pageTitle = createElement("span", "quiet", entry.page.toLowerCase() === entry.title.toLowerCase() ? "" : entry.page);
    return createElement("li", "", link, " ", pageTitle, createExcerpt(entry.text, terms));
  }

  function describeCount(count, query) {
    if (!count) return `Nothing matches “${query}”.`;
    if (count > MAX_RESULT_COUNT) return `The best ${MAX_RESULT_COUNT} of ${count} results.`;
    return count === 1 ? "1 result." : `${count} results.`;
  }

  addEventListener("DOMContentLoaded", () => {
    const query = new URLSearchParams(location.search).get("q")?.trim();
    if (!window.SEARCH_INDEX || !query) return;
    document.querySelector(".bd-search-container input").value = query;
    const terms = tokenize(normalizeQuery(query));
    const entries = terms.length ? rankEntries(terms) : [];
    const results = entries.slice(0, MAX_RESULT_COUNT).map((entry) => createResult(entry, terms));
    const summary = createElement("p", "search-summary mathjax_ignore");
    summary.textContent = describeCount(entries.length, query);
    document.getElementById("search-results").append(summary, createElement("ol", "", ...results));
    document.head.appendChild(document.createElement("script")).src = "_static/mathjax.js";
  });
})();
