import "./forms.js";
import "./refresh.js";
import "./times.js";
