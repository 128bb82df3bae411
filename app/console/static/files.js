// A chosen file as the body of a request.

const CSV = "text/csv";
const WORKBOOK = "application/vnd.ms-excel"; // The service tells the kinds apart by their bytes.
const MEDIA_TYPES = [
  [/\.(parquet|pq)$/, "application/vnd.apache.parquet"],
  [/\.(arrows?|feather|ipc)$/, "application/vnd.apache.arrow.stream"],
  [/\.json$/, "application/json"],
  [/\.(jsonl|ndjson)$/, "application/x-ndjson"],
  [/\.(xls[xmb]?|ods)$/, WORKBOOK],
  [/$/, CSV],
];

const typeOf = ({ name }) =>
  MEDIA_TYPES.find(([pattern]) => pattern.test(name.toLowerCase().replace(/\.gz$/, "")))[1];

/** The reading options that only some types of file take. */
const TYPES_THAT_TAKE = {
  separator: [CSV],
  encoding: [CSV],
  header: [CSV, WORKBOOK],
  skip_rows: [CSV, WORKBOOK],
  sheet: [WORKBOOK],
};

export const takes = (file, option) => TYPES_THAT_TAKE[option]?.includes(typeOf(file)) ?? true;

/** Those of the reading options that the file takes. */
export const readingFor = (file, reading) =>
  Object.fromEntries(Object.entries(reading).filter(([option]) => takes(file, option)));

/** The `body` and `headers` of a request that sends the file. */
export const upload = (file) => ({
  body: file,
  headers: { "Content-Type": typeOf(file), ...(/\.gz$/i.test(file.name) && { "Content-Encoding": "gzip" }) },
});
