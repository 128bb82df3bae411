// A chosen file as the body of a request.

const WORKBOOK = "application/vnd.ms-excel"; // The service tells the kinds apart by their bytes.
const MEDIA_TYPES = [
  [/\.(parquet|pq)$/, "application/vnd.apache.parquet"],
  [/\.(arrows?|feather|ipc)$/, "application/vnd.apache.arrow.stream"],
  [/\.json$/, "application/json"],
  [/\.(jsonl|ndjson)$/, "application/x-ndjson"],
  [/\.(xls[xmb]?|ods)$/, WORKBOOK],
  [/$/, "text/csv"],
];

const typeOf = ({ name }) =>
  MEDIA_TYPES.find(([pattern]) => pattern.test(name.toLowerCase().replace(/\.gz$/, "")))[1];

export const isCsv = (file) => typeOf(file) === "text/csv";
export const isWorkbook = (file) => typeOf(file) === WORKBOOK;

/** The `body` and `headers` of a request that sends the file. */
export const upload = (file) => ({
  body: file,
  headers: { "Content-Type": typeOf(file), ...(/\.gz$/i.test(file.name) && { "Content-Encoding": "gzip" }) },
});
